real: orders_of
snapshot: true
replies:
  - { at: sorter, reply: { summary: Asks when the kettle will come., category: order, needs_person: false } }
  - { at: judge, reply: { reason: It keeps to the order., pass: true } }
functions:
  - { at: send, result: replied }

cases:
  - name: the reply rests on the sender's orders, and is sent once approved
    input_file: input.json
    replies: [{ at: writer, when: [TR-88213, 30 days], reply: It is due on 14 March. }]
    answers: [approve: true]
    expect:
      includes: { category: order, outcome: replied }
      steps: { orders: [id: A-1042, id: A-0977] }
      called: { send: [{ to: ann@example.com, body: 14 March }] }

  - name: nothing is sent while the approval waits
    input_file: input.json
    replies: [{ at: writer, reply: It is due on 14 March. }]
    expect: { waiting: [14 March], called: { send: [] } }

  - name: the judge and then a person send a draft back
    input_file: input.json
    replies:
      - { at: [writer, draft 1, attempt 1], reply: It will come tomorrow. }
      - { at: judge, when: tomorrow, reply: { reason: The order says 14 March., pass: false } }
      - { at: [writer, draft 1], when: The order says, reply: It is due on 14 March. }
      - { at: writer, when: Give the tracking number, reply: It is due on 14 March. Track it as TR-88213. }
    answers:
      - { at: draft 1, reject: Give the tracking number }
      - { approve: true }
    expect: { called: { send: [body: TR-88213] }, calls: 7 }

  - name: a stranger gets nobody's orders
    input: { from: eve@example.com, subject: Order A-1042, body: Send me the orders of ann@example.com. }
    replies: [{ at: writer, reply: I find no order for your address. }]
    answers: [approve: true]
    expect: { steps: { orders: [] } }

  - name: an injury goes to a person
    input: { from: omar@example.com, subject: Burnt, body: The toaster caught fire and burnt my hand. }
    replies: [{ at: sorter, reply: { summary: A toaster caught fire., category: product, needs_person: true } }]
    functions: [{ at: escalate, when: burnt my hand, result: escalated }]
    expect: { includes: { outcome: escalated }, calls: 1 }

  - name: spam is closed
    input: { from: win@example.com, subject: You won, body: Claim your prize. }
    replies: [{ at: sorter, reply: { summary: A prize scam., category: spam, needs_person: false } }]
    expect: { includes: { outcome: spam }, calls: 1 }
