input: write about owls
flow:
  agent: supervisor
  input:
    - { name: lead, agent: llm, system: You lead }
    - { name: researcher, agent: llm, system: You research, description: Finds facts }
replies:
  You lead: [{ call: transfer_to_researcher }, Owls hunt at night.]
  You research: [they hunt at night]
