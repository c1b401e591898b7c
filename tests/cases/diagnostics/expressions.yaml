agent: sequence
input:
  - { agent: value, with: "{{ input" }
  - { agent: value, with: "{{ 1 + }}" }
  - { agent: value, with: "{{ input.strip() }}" }
  - { agent: value, with: 1, if: "{{ input }}" }
  - { agent: value, with: "{{ input is numbr }}" }
  - { agent: value, with: "{{ topic }}" }
