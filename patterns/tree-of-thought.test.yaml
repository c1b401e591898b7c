cases:
  - name: a line that came second can still win, and a pruned one is not followed
    input: { problem: "Make 24 from 4, 6, 2 and 1.", depth: 2, breadth: 3, beam: 2 }
    replies:
      - { at: proposer, when: "so far: []", reply: { thoughts: [4+6=10, 6-4=2, 4*6=24] } }
      - { at: proposer, when: 4+6=10, reply: { thoughts: [10*2=20] } }
      - { at: proposer, when: 4*6=24, reply: { thoughts: [2-1=1, 2+1=3] } }
      - { at: rater, when: 2-1=1, reply: { reason: Only 24*1 is left., score: 10 } }
      - { at: rater, when: 2+1=3, reply: { reason: A dead end., score: 0 } }
      - { at: rater, when: 10*2=20, reply: { reason: A dead end., score: 1 } }
      - { at: rater, when: 4+6=10, reply: { reason: Likely., score: 8 } }
      - { at: rater, when: 4*6=24, reply: { reason: Possible., score: 6 } }
      - { at: rater, when: 6-4=2, reply: { reason: Too small., score: 2 } }
      - { at: solver, when: [4*6=24, 2-1=1], reply: 4 * 6 * (2 - 1) }
    expect: { output: 4 * 6 * (2 - 1), calls: 10 }

  - name: proposals beyond the breadth cost nothing
    input: { problem: Name a prime., depth: 1, breadth: 1 }
    replies:
      - { at: proposer, reply: { thoughts: [Try 7., Try 8., Try 9.] } }
      - { at: rater, reply: { reason: Fine., score: 9 } }
      - { at: solver, when: Try 7., reply: Seven }
    expect: { output: Seven, calls: 3 }
