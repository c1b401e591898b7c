flow:
  agent: optimize
  until: output > 5
  max_iterations: 2
  input: { agent: value, with: "{{ attempt.number + 1 }}" }
