agent: sequence
input:
  - agent: llm
    name: draft
    input: Write about {{ input | uper }}
    max_tokens: lots
  - agent: forEach
    concurency: 4
    input:
      agent: llm
      input: |
        Translate this:
        {{ itme }}
