description: A front desk, a billing agent and a technician share a conversation with a customer. A person approves each refund.

budget: { calls: 60 }

input_schema:
  type: object
  required: [account, message]
  properties:
    account: { type: string, description: The account that the customer has signed in to. }
    message: { type: string }

agents:
  front_desk:
    description: Finds out what the customer needs, and ends the conversation once all is settled.
    system: You are the front desk of an internet provider. Hand the customer to a colleague, or ask what they need.
  billing:
    description: Explains invoices, and refunds wrong charges.
    system: |-
      You handle billing for an internet provider. Refund only a charge that is plainly wrong.
      Hand over to the customer if you need an answer from them. These are their invoices: {{ steps.invoices }}
    tools: [refund]
  technician:
    description: Solves faults of the connection and the router.
    system: >-
      You are a technician of an internet provider. Advise only what the help articles say,
      and hand over to the customer to learn whether it worked.
    tools: [search_help]

functions:
  invoices_of: { python: "accounts.py:invoices_of", idempotent: true }
  refund:
    python: accounts.py:refund
    approve: true
    description: Refund an invoice in full.
    parameters:
      type: object
      required: [invoice, reason]
      additionalProperties: false
      properties: { invoice: { type: string }, reason: { type: string } }
  search_help:
    python: accounts.py:search_help
    idempotent: true
    description: Find the help articles that best fit some keywords.
    parameters: { type: object, required: [query], properties: { query: { type: string } } }

flow:
  agent: sequence
  input:
    - { name: invoices, agent: invoices_of, with: "{{ input.account }}" }
    - name: conversation
      agent: swarm
      context: [input.message]
      max_steps: 8
      input:
        - { name: desk, agent: front_desk }
        - { name: billing, agent: billing }
        - { name: technician, agent: technician }
        - { name: customer, agent: ask, description: Ask the customer something and wait for the answer. }
