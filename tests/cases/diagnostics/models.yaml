agent: sequence
input:
  - { agent: llm, input: Hello, model: openai/gpt-4-turbo }
  - { agent: llm, input: Hello, model: anthropic/claude-sonet-5-6, effort: hgih }
  - { agent: llm, input: Hello, model: ollama/any-name }
  - agent: http
    with: { url: "https://example.com", headers: { x-key: "{{ input }} ${KEY} {{ input }}" } }
