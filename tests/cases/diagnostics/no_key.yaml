agent: parallel
input:
  - { agent: llm, input: Hello, model: openai/gpt-6-luna }
  - { agent: llm, input: Hello, model: claude-sonnet-5-6 }
  - { agent: llm, input: Hello, model: gorq/llama }
