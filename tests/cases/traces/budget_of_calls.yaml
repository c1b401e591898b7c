flow:
  agent: sequence
  budget: { calls: 2 }
  fallback: { agent: value, with: "{{ error }}" }
  input: [{ agent: llm, input: One }, { agent: llm, input: Two }, { agent: llm, input: Three, retry: 3 }]
replies: { "": [ok] }
