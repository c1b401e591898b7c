cases:
  - name: each part gets the terms that it holds, as they were first translated
    input_file: input.json
    replies:
      - at: item 0
        when: 'glossary: [{"source":"Kreiselpumpe","target":"centrifugal pump"}]'
        reply:
          translation: The centrifugal pump draws water from the well. Its impeller is bronze.
          new_terms: [{ source: Laufrad, target: impeller }, { source: "", target: "" }]
      - at: item 1
        when: ['glossary: [{"source":"Laufrad","target":"impeller"}]', is bronze.]
        reply:
          translation: Check the impeller once a year, and replace the mechanical seal.
          new_terms: [{ source: Gleitringdichtung, target: mechanical seal }, { source: Kreiselpumpe, target: rotary pump }]
      - at: item 2
        when: 'centrifugal pump"},{"source":"Gleitringdichtung","target":"mechanical seal"}]'
        reply: { translation: "If the centrifugal pump runs dry, the mechanical seal fails in seconds.", new_terms: [] }
    expect:
      output: |
        The centrifugal pump draws water from the well. Its impeller is bronze.

        Check the impeller once a year, and replace the mechanical seal.

        If the centrifugal pump runs dry, the mechanical seal fails in seconds.

  - name: a paragraph that was cut is joined again
    input: { text: Erster Satz hier. Zweiter Satz., chunk_size: 20 }
    replies:
      - { when: Erster, reply: { translation: First sentence., new_terms: [] } }
      - { when: Zweiter, reply: { translation: Second sentence., new_terms: [] } }
    expect: { output: First sentence. Second sentence. }

  - name: an empty translation goes back to the model
    input: Guten Tag.
    replies:
      - { at: call 1, reply: { translation: "", new_terms: [] } }
      - { at: call 2, reply: { translation: Good day., new_terms: [] } }
    expect: { output: Good day. }
