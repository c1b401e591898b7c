flow: { agent: llm, input: Draft, approve: true, postprocess: [upper, last20chars] }
replies: { Draft: [a first draft, a second and longer draft] }
answers: [{ reject: longer }, approve]
