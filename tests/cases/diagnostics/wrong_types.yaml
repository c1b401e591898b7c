agent: parallel
on_error: ignore
timeout: soon
input:
  - { agent: llm, input: 5 }
  - { agent: llm, input: Hi, tools: search, stop: [1] }
  - { agent: sequence, input: { agent: value, with: 1 } }
  - { agent: value, with: 1, retry: { time: 2 }, budget: 5, approve: "yes" }
  - just text
