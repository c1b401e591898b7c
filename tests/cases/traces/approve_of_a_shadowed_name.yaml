# `upper` is a function of the registry, but here an agent, whose value is approved.
flow:
  agent: wrapped
  approve: true
  input:
    agents: { upper: { system: Shout. } }
    flow: { agent: upper, input: Hi }
replies: { Hi: [HI] }
answers: [approve]
