functions:
  send: { command: [python3, -c, "print('sent')"] }
flow: { agent: send, retry: 2 }
