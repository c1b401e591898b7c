model: openai/gpt-6-luna
cases:
  - name: a good cheap answer ends it
    input: { task: What is 17 * 23? }
    replies:
      - { at: cheap, reply: "391", tokens: { input: 1000, output: 1000 } }
      - { at: checker, when: [17 * 23, "391"], reply: { reason: It is right., pass: true } }
    expect: { output: "391", never: strong, max_usd: 0.001 }

  - name: a doubted answer goes to the strong model
    input: What is 17 * 23?
    replies:
      - { at: cheap, reply: "381" }
      - { at: checker, reply: { reason: It is off by ten., pass: false } }
      - { at: strong, reply: "391" }
    expect: { output: "391", calls: 3 }

  - name: so does a failure of the cheap model
    input: What is 17 * 23?
    replies:
      - { at: cheap, fail: overloaded }
      - { at: strong, reply: "391" }
    expect: { output: "391", never: checker }
