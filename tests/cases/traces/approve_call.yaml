input: dear all
flow:
  agent: sequence
  input:
    - { agent: upper, approve: true }
    - { agent: upper, approve: true, fallback: { agent: value, with: "{{ error }}" } }
answers: [{ value: dear you }, { reject: not twice }]
