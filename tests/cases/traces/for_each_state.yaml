input: [1, 2, 3]
flow:
  agent: forEach
  state: { total: 0 }
  input: { agent: value, with: "{{ state.total + item }}", set: { total: "{{ output }}" } }
