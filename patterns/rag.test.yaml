cases:
  - name: the nearest passages are used, and the cited ones returned
    input:
      question: How long do I have to return a kettle?
      top: 2
      chunk_size: 40
      documents:
        - { source: shipping.md, text: Parcels leave within two days. }
        - { source: returns.md, text: "Keep the receipt for a return.\n\nYou can return goods for 30 days." }
    replies:
      - { at: query, reply: [[1, 0]] }
      - { at: embed, reply: [[0, 1], [3, 3], [0.9, 0.1]] }
      - { at: answerer, when: [30 days, receipt], reply: { answer: 30 days., cited: [1] } }
    expect:
      output:
        answer: 30 days.
        sources: [{ source: returns.md, text: You can return goods for 30 days., number: 1 }]
      calls: 3

  - name: a few passages need no embedding, and an invented number is no source
    input:
      question: Who founded the shop?
      documents: [{ source: shipping.md, text: Parcels leave within two days. }]
    replies: [{ at: answerer, reply: { answer: The passages do not say., cited: [7] } }]
    expect: { includes: { sources: [] }, never: embed, calls: 1 }
