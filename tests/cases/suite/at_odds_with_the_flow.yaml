flow: reply.yaml
real: [orders]
cases:
  - name: a
    input_file: nowhere.txt
    replies:
      - { at: [refnd, round 2], reply: x }
      - { at: judge }
    answers: [{ approve: true, reject: no }]
    expect: { output: x, error: y, path: [snd], called: { thanks: [] } }
  - name: a
    recording: reply.yaml
  - input: nameless
