input: I want my money back
flow:
  agent: oneOf
  input:
    - { agent: value, with: short, if: "input | length < 5" }
    - { agent: value, with: technical, when: It is about a fault }
    - { agent: llm, input: Offer a refund, when: It is about money }
    - { agent: value, with: other }
replies: { conditions: ['{"reason": "a refund", "index": 1}'], Offer: [refunded] }
