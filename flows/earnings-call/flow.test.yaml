model: openai/gpt-6-luna
real: [search_calls, read_call, check_quotes]
snapshot: true
replies:
  - { at: [fetcher, call 1], tools: [search_calls: { query: larkfield }] }
  - { at: fetcher, when: Q3 2025, reply: { id: larkfield-2025-q3 } }
  - { at: figures, when: 214 million, reply: Debt is near the covenant. }
  - { at: outlook, when: 214 million, reply: Guidance rests on one plant. }
  - { at: candour, when: 214 million, reply: Two questions were dodged. }
  - at: risk_officer
    when: [near the covenant, rests on one plant, were dodged]
    reply:
      summary: Growth is bought with debt.
      risks: [{ risk: A breach of covenant, quote: "net debt is 3.4 times earnings, against a covenant of 3.75", severity: high }]
      rating: high

cases:
  - name: the call is found, read by three analysts and reported
    input_file: input.json
    expect:
      includes: { call: larkfield-2025-q3, rating: high, risks: [severity: high] }
      calls: 6
      max_usd: 0.01

  - name: an invented quote sends the report back
    input_file: input.json
    replies:
      - at: [risk_officer, attempt 1]
        reply: { summary: Bad., risks: [{ risk: Default, quote: We will breach the covenant, severity: high }], rating: high }
    expect: { path: [risk_officer, check_quotes, risk_officer, check_quotes], excludes: We will breach }

  - name: with no such call, no analyst is paid
    input: The latest call of Nowhere Ltd
    replies:
      - { at: [fetcher, call 1], tools: [search_calls: { query: nowhere }] }
      - { at: fetcher, when: "[]", reply: { id: null } }
    expect: { error: no transcript fits, never: analyst }

  - name: an id is never a path
    input_file: input.json
    replies: [{ at: fetcher, reply: { id: ../calls } }]
    snapshot: false
    expect: { error: the archive has no call }

  - name: the budget stops it
    input_file: input.json
    replies: [{ at: fetcher, reply: { id: larkfield-2025-q3 }, tokens: { input: 10, output: 3999990 } }]
    snapshot: false
    expect: { error: over the budget, calls: 1, max_usd: 2 }
