agent: parallel
concurrency: 0
timeout: -1
budget: { usd: -2 }
input:
  - { agent: llm, input: Hi, temperature: -1, top_p: 3, max_tokens: 0 }
  - { agent: sequence, input: [] }
  - { agent: llm, input: Hi, output_schema: { type: text } }
