input: a ticket
flow: { agent: optimize, criteria: It is polite, input: { agent: llm, input: Reply } }
replies:
  criteria: ['{"reason": "say please", "pass": false}', '{"reason": "fine", "pass": true}']
  Reply: [wait, please wait]
