input: my bill is wrong
flow:
  agent: swarm
  input:
    - { name: desk, agent: llm, system: You greet }
    - { name: billing, agent: llm, system: You fix bills, description: Knows about bills }
    - { name: customer, agent: ask, description: Asks the customer }
replies:
  You greet: [{ call: transfer_to_billing }]
  You fix: [{ call: transfer_to_customer, arguments: { message: Which bill? } }, Bill 7 is mended]
answers: [{ value: number 7 }]
