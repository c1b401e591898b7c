cases:
  - name: the commonest answer wins, whatever its case
    input: { question: What is the capital of Australia? }
    replies:
      - { at: item 0, reply: { reasoning: It is the largest., answer: Sydney } }
      - { at: item 1, reply: { reasoning: It was built for it., answer: "Canberra " } }
      - { at: item 2, reply: { reasoning: It is the best known., answer: Sydney } }
      - { reply: { reasoning: Parliament sits there., answer: canberra } }
    expect: { output: { answer: Canberra, votes: 3, of: 5 }, calls: 5 }

  - name: a failed sample has no vote, and the earliest wins a tie
    input: { question: Heads or tails?, samples: 3 }
    replies:
      - { at: item 0, fail: overloaded }
      - { at: item 1, reply: { reasoning: A guess., answer: tails } }
      - { at: item 2, reply: { reasoning: A guess., answer: heads } }
    expect: { output: { answer: tails, votes: 1, of: 2 } }

  - name: with no votes it fails, and says why
    input: Heads or tails?
    replies: [fail: overloaded]
    expect: { error: [every sample failed, overloaded] }
