providers: { house: { base_url: "http://127.0.0.1:1/v1" } }
flow: { agent: llm, input: Hello, model: house/large, budget: { usd: 1 } }
