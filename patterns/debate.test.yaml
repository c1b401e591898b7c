cases:
  - name: each side hears the earlier round, and the arbiter hears all
    input: { question: Should we rewrite the billing service? }
    replies:
      - { at: debater, when: ["position: Yes", It works today.], reply: It fails each month. }
      - { at: debater, when: ["position: No", Nobody can read it.], reply: Then add tests. }
      - { at: debater, when: "position: Yes", reply: Nobody can read it. }
      - { at: debater, when: "position: No", reply: It works today. }
      - at: arbiter
        when: [Nobody can read it., It works today., It fails each month., Then add tests.]
        reply: { reason: Tests cost less., answer: "No" }
    expect: { output: { reason: Tests cost less., answer: "No" }, calls: 5 }

  - name: there is a debater for each position
    input: { question: Which database?, positions: [Postgres, SQLite, Redis], rounds: 1 }
    replies:
      - { at: debater, reply: It is the best. }
      - { at: arbiter, when: [Postgres, SQLite, Redis], reply: { reason: It is enough., answer: SQLite } }
    expect: { includes: { answer: SQLite }, calls: 4 }
