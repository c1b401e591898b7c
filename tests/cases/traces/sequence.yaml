input: a ticket
flow:
  agent: sequence
  input:
    - { agent: llm, name: first, input: Summarise }
    - { agent: llm, input: Never sent, if: "false" }
    - { agent: llm, input: Translate }
    - { agent: llm, input: "Compare {{ previous }} with {{ steps.first }}" }
    - { agent: llm, input: Alone, context: [] }
replies: { Summarise: [summary], Translate: [translation], Compare: [alike], Alone: [done] }
