flow:
  agent: bestOf
  criteria: The shortest
  input: [{ agent: llm, input: Long }, { agent: fail, with: no luck }, { agent: llm, input: Brief }]
replies: { criteria: ['{"reason": "shorter", "index": 1}'], Long: [a long slogan], Brief: [go] }
