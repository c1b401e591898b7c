flow:
  agent: optimize
  on_exhausted: last
  max_iterations: 2
  judge: { agent: value, with: { pass: false, reason: "{{ previous }} is too plain" } }
  input: { agent: llm, input: Name a cat }
replies: { Name: [Tom, Felix] }
