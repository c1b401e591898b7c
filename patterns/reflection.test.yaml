cases:
  - name: the author sees the critique and revises
    input: { task: Write a slogan for a bakery., criteria: At most five words. }
    replies:
      - { at: [author, attempt 1], reply: We bake the freshest bread in town. }
      - { at: critic, when: [five words, freshest bread], reply: { reason: It has seven words., pass: false } }
      - { at: author, when: [freshest bread, seven words], reply: Fresh every morning. }
      - { at: critic, when: Fresh every morning., reply: { reason: It is short., pass: true } }
    expect: { output: Fresh every morning., calls: 4 }

  - name: when the rounds run out, the last draft stands
    input: { task: Write a slogan for a bakery., rounds: 2 }
    replies:
      - { at: [author, attempt 1], reply: Bread. }
      - { at: [author, attempt 2], reply: Good bread. }
      - { at: critic, reply: { reason: It is dull., pass: false } }
    expect: { output: Good bread., calls: 4 }
