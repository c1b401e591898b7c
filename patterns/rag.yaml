description: Finds the passages of some documents that are nearest to a question, and answers from them with sources.

input_schema:
  type: object
  required: [question, documents]
  additionalProperties: false
  properties:
    question: { type: string, description: What to answer. }
    documents:
      type: array
      description: "Each has a `source` and a `text`."
      items:
        type: object
        required: [source, text]
        properties: { source: { type: string }, text: { type: string } }
    top: { type: integer, minimum: 1, default: 5, description: How many passages the answer may use. }
    chunk_size: { type: integer, minimum: 1, default: 1500, description: The most characters in a passage. }
    embedding_model: { type: string, default: openai/text-embedding-3-small, description: What ranks the passages. }

agents:
  answerer: { system: You answer from the numbered passages alone. If they do not hold the answer then say so and cite none. }

flow:
  agent: sequence
  input:
    - name: cut
      agent: forEach
      over: input.documents
      input:
        agent: sequence
        input:
          - { name: document, agent: value, with: "{{ item }}" }
          - agent: forEach
            over: previous.text | chunks(input.chunk_size)
            input: { agent: value, with: { source: "{{ steps.document.source }}", text: "{{ item }}" } }
    - { name: passages, agent: value, with: "{{ previous | flatten }}" }
    - name: rank
      agent: sequence
      if: previous | length > input.top
      input:
        - name: query
          agent: embed
          with: { input: "{{ input.question }}", model: "{{ input.embedding_model }}" }
        - name: scores
          agent: forEach
          over: steps.passages | map(attribute='text') | chunks(64)
          input:
            agent: sequence
            input:
              - { agent: embed, with: { input: "{{ item }}", model: "{{ input.embedding_model }}" } }
              - { agent: value, with: "{{ previous | map('cosine', steps.query) | list }}" }
        - name: nearest
          agent: value
          with: "{{ (previous | flatten | zip(steps.passages) | sort(attribute='0', reverse=true))[:input.top] | map('last') | list }}"
    - name: numbered
      agent: forEach
      input: { agent: value, with: "{{ dict(item, number=index + 1) }}" }
    - agent: answerer
      context: [previous]
      input: "{{ input.question }}"
      output_schema:
        type: object
        required: [answer, cited]
        properties:
          answer: { type: string }
          cited: { type: array, items: { type: integer }, description: The numbers of the passages that it rests on. }
    - name: result
      agent: value
      with:
        answer: "{{ previous.answer }}"
        sources: "{{ steps.numbered | selectattr('number', 'in', previous.cited) | list }}"
