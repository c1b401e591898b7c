flow:
  agent: graph
  input:
    - { name: pick, agent: llm, input: Pick, output_schema: { type: object }, next: { go: tell, stop: end } }
    - { name: tell, agent: value, with: "went with {{ previous }}" }
replies: { Pick: ['{"action": "go", "output": "this"}'] }
