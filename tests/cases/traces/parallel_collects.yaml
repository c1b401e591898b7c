flow:
  agent: parallel
  on_error: collect
  input: [{ agent: fail, with: no luck }, { agent: sleep, with: 1 }]
