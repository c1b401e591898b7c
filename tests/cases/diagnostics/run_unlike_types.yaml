agent: sequence
input:
  - { agent: value, with: "0.1" }
  - { agent: value, with: low, if: previous < 0.7 }
