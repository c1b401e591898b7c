flow: reply.yaml
real: order
functions:
  - { at: send, result: sent }
cases:
  - name: a tool, a rejection and a second draft
    input: Money back, please
    replies:
      - { at: judge, reply: { index: 0 }, tokens: { input: 1000000, output: 0 } }
      - { at: [refund, draft 1, call 1], tools: [order: { id: 7 }] }
      - { at: [writer, draft 1], when: really looked up, reply: No. }
      - { at: refund, when: [Be kind, No.], reply: Of course. }
    answers:
      - { when: No., reject: Be kind }
      - { at: refund, approve: true }
    expect:
      output: sent
      steps: { refund: course }
      path: [route, refund, send]
      never: [thanks, queue]
      called: { order: [{ id: 7.0 }], send: [Of course.] }
      calls: 4
      max_usd: 0.151
  - name: a retry does not wait, and the fallback is no part of its step
    input: Hello
    replies: [{ at: [route, judge], reply: { index: -1 } }]
    functions: [{ at: send, fail: offline }]
    expect: { includes: { queued: offline }, excludes: sent, called: { send: [Thank, Thank] } }
  - name: an unanswered question waits
    input: Money back
    replies: [{ at: judge, reply: { index: 0 } }, { reply: Yes. }]
    expect: { waiting: [Yes.], called: { send: [] } }
  - name: a failed model call
    input: Hello
    replies: [{ fail: overloaded }]
    expect: { error: overloaded }
  - name: a wrong input
    input: 7
    expect: { error: input_schema }
