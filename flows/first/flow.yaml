description: Sums up a message and drafts a reply. Its decisions are expressions, so that even a small model will do.
input_schema: { type: string, minLength: 1 }
flow:
  agent: sequence
  input:
    - agent: parallel
      input:
        - agent: llm
          name: summary
          input: "A customer wrote: \"{{ input }}\"\n\nWhat is the customer's problem? Answer in one sentence."
        - agent: bestOf
          name: reply
          n: 2
          score: 0 - (output | length) # the shorter one wins
          input:
            agent: llm
            system: You are a support agent of an online shop. Apologise for the problem and say how you will help, in two sentences.
            input: "{{ input }}"
    - agent: value
      with: "Summary: {{ steps.summary }}\nReply:   {{ steps.reply }}"
