description: Sums up a message and drafts a reply. Its decisions are expressions, so that even a tiny model will do.
input_schema: { type: string, minLength: 1 }
agents:
  writer: { temperature: 0.3, max_tokens: 60, allow_truncated: true }
flow:
  agent: sequence
  input:
    - agent: parallel
      input:
        - agent: writer
          name: summary
          input: "A customer wrote: \"{{ input }}\"\n\nWhat is the customer's problem? Answer in one sentence."
          stop: "\n"
        - agent: bestOf
          name: reply
          n: 2
          score: 0 - (output | length) # the shorter one wins
          input: { agent: writer, input: "A customer wrote: \"{{ input }}\"\n\nWrite a short apology to the customer." }
    - agent: value
      with: "Summary: {{ steps.summary }}\nReply:   {{ steps.reply }}"
