model: openai/test
flow:
  agent: sequence
  input:
    - agent: supervisor
      input:
        - { agent: llm, name: lead, input: Get the report written }
        - { agent: llm, name: researcher, description: Finds sources, input: Do your part }
        - { agent: llm, name: writer, description: Writes sections, input: Do your part }
        - { agent: ask, name: client }
    - agent: swarm
      input:
        - { agent: llm, name: triage, input: Find out what the customer needs }
        - { agent: llm, name: billing, description: Invoices and refunds, input: Do your part }
        - { agent: llm, name: technical, description: Faults and outages, input: Do your part }
        - { agent: ask, name: customer }
    - agent: graph
      state: { tries: 0 }
      input:
        - { agent: value, name: poll, with: "{{ 'ready' if state.tries > 1 else 'pending' }}", set: { tries: "{{ state.tries + 1 }}" }, next: { pending: poll, ready: report, gone: end } }
        - agent: optimize
          name: report
          until: output | length < 280
          input:
            agent: parallel
            input:
              - { agent: llm, input: Report in English }
              - { agent: llm, input: Отчёт по-русски }
    - { agent: plan, input: Follow up on whatever is left, agents: [llm] }
