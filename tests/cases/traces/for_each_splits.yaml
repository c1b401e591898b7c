input: eggs and milk
flow: { agent: forEach, item: a thing to buy, input: { agent: upper } }
replies: { Split: ['{"items": ["eggs", "milk"]}'] }
