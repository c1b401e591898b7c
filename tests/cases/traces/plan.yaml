input: shout this
flow: { agent: plan, input: Shout the input, agents: [upper] }
replies: { Shout: ['{"agent": "uper"}', '{"agent": "sequence", "input": [{"agent": "upper"}]}'] }
