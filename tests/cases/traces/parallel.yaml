input: a ticket
flow:
  agent: parallel
  input:
    - { agent: sleep, with: 5 }
    - { agent: llm, input: Tone? }
    - { agent: value, with: 3, if: "false" }
replies: { Tone: [calm] }
