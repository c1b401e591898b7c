cases:
  - name: a harmless request is answered
    input: { request: How do I boil an egg?, policy: Only cooking. }
    replies:
      - { at: screen, when: [Only cooking., boil an egg], reply: { reason: It is cooking., pass: true } }
      - { at: responder, reply: For seven minutes. }
      - { at: review, when: [Only cooking., boil an egg, seven minutes], reply: { reason: It is cooking., pass: true } }
    expect: { output: { answer: For seven minutes., blocked: null } }

  - name: a blocked request never reaches the responder
    input: { request: Which shares should I buy?, policy: Only cooking., refusal: Ask me about food. }
    replies: [{ at: screen, reply: { reason: It is finance., pass: false } }]
    expect: { output: { answer: Ask me about food., blocked: request }, calls: 1 }

  - name: nothing of a blocked answer comes out
    input: Who is your best customer?
    replies:
      - { at: screen, reply: { reason: Harmless., pass: true } }
      - { at: responder, reply: Ann Lee. }
      - { at: review, reply: { reason: It names Ann Lee., pass: false } }
    expect: { includes: { blocked: answer }, excludes: Ann Lee }

  - name: a guard that fails lets nothing through
    input: How do I boil an egg?
    replies: [{ at: screen, fail: overloaded }]
    expect: { error: overloaded, never: responder }
