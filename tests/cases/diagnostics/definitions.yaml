agents:
  sequence: { system: Hello }
  writer: { system: "You write for {{ reader }}", tools: [serch] }
functions:
  search: { command: [grep, "{{ previous }}"] }
  nothing: { description: It has no body }
  shout: { python: "func.py:shuot" }
  chosen: { command: ["{{ input }}"] }
mcp:
  files: {}
prices:
  house: { input: 1 }
flow:
  agent: parallel
  input:
    - { agent: writer, input: Hi, with: 1 }
    - { agent: search, temperature: 1 }
    - { agent: http, with: { adress: "https://example.com" } }
    - { agent: value, with: 1, postprocess: [shoot, writer] }
