flow: { agent: llm, input: Shout hello, tools: [shout] }
replies:
  Shout:
    - { call: shot }
    - { call: shout, arguments: { text: 3 } }
    - { call: shout, arguments: { text: hello } }
    - It is HELLO.
