flow: reply.yaml
snapshots: true
cases:
  - name: a
    replies: { at: judge }
    answers: [yes, { aprove: true }]
    expects: {}
  - name: b
    expect: { calls: many, path: send }
