agent: parallel
input:
  - { agent: llm, input: Hello, model: openai/gpt-4o-mini }
  - { agent: llm, input: Hello, model: claude-sonnet-4-5 }
  - { agent: llm, input: Hello, model: gorq/llama }
