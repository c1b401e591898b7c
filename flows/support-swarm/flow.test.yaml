real: [invoices_of, search_help]
snapshot: true
replies:
  - { at: desk, tools: [transfer_to_billing: { message: A double charge. }] }
  - { at: [billing, call 1], when: INV-343, tools: [refund: { invoice: INV-343, reason: March was billed twice. }] }

cases:
  - name: two problems pass through both specialists and the customer
    input_file: input.json
    replies:
      - { at: billing, when: Refunded 39.00, tools: [transfer_to_technician: { message: The router is next. }] }
      - { at: technician, when: It is green now., reply: You are online again and the refund is on its way. }
      - { at: [technician, call 1], tools: [search_help: { query: red light }] }
      - { at: technician, when: until it clicks, tools: [transfer_to_customer: { message: Push the cable in. Does that help? }] }
    functions: [{ at: refund, result: Refunded 39.00 EUR for INV-343. }]
    answers:
      - { at: refund, when: INV-343, approve: true }
      - { at: customer, when: Push the cable in., value: It is green now. }
    expect:
      includes: online again
      path: [desk, billing, technician, customer, technician]
      called: { refund: [invoice: INV-343] }

  - name: a refund waits for a person
    input_file: input.json
    expect: { waiting: [invoice: INV-343], called: { refund: [] } }

  - name: a rejected refund is not made, and billing learns why
    input_file: input.json
    replies: [{ at: billing, when: The bank returned it, reply: Your bank has already returned that charge. }]
    answers: [reject: The bank returned it]
    expect: { includes: already returned, called: { refund: [] } }

  - name: agents that only pass the customer around are stopped
    input: { account: C-22, message: Hello? }
    replies: [{ at: billing, tools: [transfer_to_desk: {}] }]
    snapshot: false
    expect: { error: max_steps, calls: 8 }
