flow:
  agent: graph
  input:
    - { name: pick, agent: llm, input: Pick, output_schema: { type: object }, next: [tell] }
    - { name: tell, agent: value, with: went }
replies: { Pick: ['{"action": "tel"}'] }
