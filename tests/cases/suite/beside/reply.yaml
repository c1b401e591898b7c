model: openai/gpt-4o-mini
input_schema: { type: string }
agents:
  writer: { system: You write replies., tools: [order] }
functions:
  order: { command: [python3, -c, "print('really looked up')"], idempotent: true }
  send: { command: [python3, -c, "open('sent', 'w')"] }
flow:
  agent: sequence
  input:
    - agent: oneOf
      name: route
      input:
        - { agent: writer, name: refund, when: It asks for money back, input: Draft a refund., approve: true }
        - { agent: value, name: thanks, with: Thank you. }
    - agent: send
      retry: { times: 1, wait: 600 }
      fallback: { agent: value, name: queue, with: { queued: "{{ error }}" } }
