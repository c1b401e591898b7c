flow: reply.yaml
replies:
  - { at: judge, reply: { index: -1 } }
cases:
  - name: every expectation is wrong
    input: Hello
    functions:
      - { at: send, result: { id: 1, to: [ann, bo] } }
      - { at: order, result: unused }
    expect:
      output: { id: 2, to: [ann, bo] }
      includes: { to: [cy] }
      excludes: ann
      steps: { thanks: Sorry, refund: x }
      path: [send, thanks]
      never: [refund, thanks]
      called: { send: [Sorry], order: [{}] }
      calls: 0
      max_usd: 0
  - name: an unscripted function does not run, whatever would handle its failure
    input: Hello
    expect: { error: send }
  - name: an unscripted request
    input: Money back
    replies: [{ at: judge, reply: { index: 0 } }, { at: route, when: Draft, reply: not for a step beneath }]
  - name: rejected for ever
    input: Money back
    replies: [{ at: judge, reply: { index: 0 } }, { reply: No. }]
    answers: [{ reject: Again }]
  - name: another failure
    input: Hello
    replies: [{ fail: overloaded }]
    expect: { error: refused }
  - name: no failure
    input: Hello
    functions: [{ result: sent }]
    expect: { error: refused }
