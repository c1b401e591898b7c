flow: reply.yaml
cases:
  - name: thanks
    input: Hello
    replies: [{ reply: { index: -1 } }]
    functions: [{ result: sent }]
