description: Sums up a message and drafts a reply. Its decisions are expressions, so that even a tiny model will do.
input_schema: { type: string, minLength: 1 }
agents:
  writer: { system: You work at a help desk. Answer in one short sentence., max_tokens: 60, allow_truncated: true }
flow:
  agent: sequence
  input:
    - agent: parallel
      input:
        - { agent: writer, name: summary, input: "Summarise this message: {{ input }}" }
        - agent: bestOf
          name: reply
          n: 2
          score: 0 - (output | length) # the shorter one wins
          input: { agent: writer, input: "{{ input }}" }
    - agent: value
      with: "Summary: {{ steps.summary }}\nReply:   {{ steps.reply }}"
