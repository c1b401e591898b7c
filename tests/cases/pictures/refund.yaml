model: openai/test
prices:
  openai/test: { input: 2.5, output: 10 }
functions:
  order: { command: ["false"], idempotent: true }
flow:
  agent: sequence
  input:
    - { agent: order, input: "{{ input }}", fallback: { agent: value, with: no such order } }
    - agent: oneOf
      name: reply
      input:
        - { agent: ask, name: manager, input: "Refund {{ input }}?", if: "'urgent' in input" }
        - agent: optimize
          until: "'sorry' in output"
          input: { agent: llm, name: draft, input: Write a reply }
    - agent: forEach
      over: "['German', 'French']"
      input: { agent: llm, name: translate, input: "Put {{ steps.reply }} into {{ item }}" }
