agent: parallel
input:
  - agent: graph
    input:
      - { agent: value, name: draft, with: 1, next: { again: drat, done: end } }
  - agent: graph
    input:
      - { agent: value, name: first, with: 1 }
      - { agent: value, name: island, with: 1 }
