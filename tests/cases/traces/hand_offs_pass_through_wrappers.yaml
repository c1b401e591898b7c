flow:
  agent: swarm
  input:
    - { name: a, agent: llm, system: You are A, postprocess: upper }
    - { name: b, agent: llm, system: You are B, approve: true }
    - { name: c, agent: llm, system: You are C }
replies:
  You are A: [{ call: transfer_to_b, arguments: { message: a secret } }]
  You are B: [{ call: transfer_to_a }]
  You are C: [done]
answers: [{ value: c }]
