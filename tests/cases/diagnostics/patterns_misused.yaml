agent: sequence
input:
  - agent: oneOf
    input:
      - { agent: value, with: 1, when: big, if: "true" }
      - { agent: value, with: 2 }
      - { agent: value, with: 3 }
  - { agent: oneOfAgent, conditions: [a, b, c], input: [{ agent: value, with: 1 }] }
  - { agent: optimize, input: { agent: value, with: 1 } }
  - { agent: bestOf, n: 2, score: "1", criteria: best, input: [{ agent: value, with: 1 }, { agent: value, with: 2 }] }
  - { agent: forEach, over: "[1]", item: a thing, input: { agent: value, with: 1 } }
