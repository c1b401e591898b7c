cases:
  - name: the shorter reply wins
    input: My lamp arrived broken.
    replies:
      - { at: summary, reply: A lamp is broken. }
      - { at: sample 0, reply: We are very sorry and will send another. }
      - { at: sample 1, reply: A new one is on its way. }
    expect:
      output: "Summary: A lamp is broken.\nReply:   A new one is on its way."
      calls: 3
