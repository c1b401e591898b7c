description: Turns a tip into a published story
model: openai/test
prices:
  openai/test: { input: 2.5, output: 10 }
agents:
  reporter: { system: You are a careful reporter., tools: [search] }
  analyst: { system: You read documents closely. }
  writer: { system: You write plain news prose. }
  editor: { system: You edit for accuracy. }
functions:
  search: { command: [cat], idempotent: true, description: Search the archive }
  fetch: { command: [cat], idempotent: true }
  mirror: { command: [cat], idempotent: true }
  lint: { command: [echo, clean], idempotent: true }
  publish: { command: [cat], approve: true }
  trim: { command: [cat], idempotent: true }
flow:
  agent: sequence
  input:
    - { agent: fetch, name: tip, input: "{{ input }}", timeout: 30, retry: 2, fallback: { agent: mirror, input: "{{ input }}" } }
    - agent: dag
      name: research
      input:
        - { agent: reporter, name: facts, input: List the claims that the tip makes }
        - { agent: reporter, name: people, input: "Who is involved, and who could confirm it?" }
        - { agent: analyst, name: records, input: Check each claim against public records, depends_on: [facts] }
        - agent: forEach
          name: interviews
          over: "['mayor', 'clerk']"
          depends_on: [people]
          input: { agent: reporter, input: "Draft questions for the {{ item }}" }
        - { agent: analyst, name: legal, input: Flag anything defamatory, depends_on: [facts, people], if: "'court' in input" }
        - { agent: analyst, name: brief, input: Merge the findings into a brief, depends_on: [records, interviews, legal, facts] }
    - agent: oneOf
      input:
        - { agent: writer, name: flash, input: Write two sentences now, if: "'urgent' in input" }
        - agent: optimize
          when: The story needs depth and several sources
          criteria: Every claim has a named source
          input:
            agent: sequence
            input:
              - { agent: writer, name: outline, input: Outline the feature }
              - { agent: writer, name: feature, input: Write it in 900 words, postprocess: trim }
        - agent: bestOf
          criteria: The clearest first paragraph
          input:
            - { agent: writer, input: Lead with the numbers }
            - { agent: writer, input: Lead with a person }
    - agent: graph
      name: desk
      max_steps: 8
      input:
        - { agent: lint, name: style, next: { clean: review, faults: fix } }
        - { agent: editor, name: fix, input: Mend the faults of style, next: style }
        - { agent: editor, name: review, input: "Is it fit to print?", next: { rework: fix, query: author } }
        - { agent: ask, name: author, input: "The desk asks: {{ previous }}", next: review }
    - agent: parallel
      input:
        - { agent: writer, name: headline, input: Write a headline, approve: true }
        - { agent: writer, name: summary, input: Summarise it for the newsletter, budget: { usd: 0.05 } }
        - { agent: value, name: section, with: local }
    - { agent: publish }
