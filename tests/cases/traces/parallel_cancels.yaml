flow:
  agent: parallel
  input:
    - { agent: sequence, input: [{ agent: sleep, with: 60 }, { agent: llm, input: Never sent }] }
    - { agent: sequence, input: [{ agent: sleep, with: 1 }, { agent: fail, with: no luck }] }
