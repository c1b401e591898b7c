agent: sequence
input:
  - agent: value
   with: 1
