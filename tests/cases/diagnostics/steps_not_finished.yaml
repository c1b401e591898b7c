agent: sequence
input:
  - agent: parallel
    input:
      - { agent: value, name: left, with: 1 }
      - { agent: value, with: "{{ steps.left }}" }
  - agent: forEach
    over: "[1]"
    input: { agent: value, name: each, with: 1 }
  - { agent: value, with: "{{ steps.each }} {{ steps.later }} {{ left }}" }
  - { agent: value, name: later, with: 1 }
  - { agent: value, name: later, with: 2 }
  - { agent: value, with: "{{ steps.later }}" }
