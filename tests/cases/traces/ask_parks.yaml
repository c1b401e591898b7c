flow:
  agent: parallel
  input: [{ agent: ask, input: How many? }, { agent: upper, with: goes on }]
