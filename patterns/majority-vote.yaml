description: Asks one question several times, and yields the commonest answer.

input_schema:
  type: object
  required: [question]
  additionalProperties: false
  properties:
    question: { type: string, description: A question with a short answer. }
    samples: { type: integer, minimum: 1, default: 5, description: How often to ask. }

agents:
  voter: { system: You reason step by step before you answer. }

flow:
  agent: sequence
  input:
    - name: samples
      agent: forEach
      over: range(input.samples)
      on_error: collect
      input:
        agent: voter
        context: []
        input: "{{ input.question }}"
        output_schema:
          type: object
          required: [reasoning, answer]
          properties:
            reasoning: { type: string }
            answer: { type: string, description: The answer alone and as short as it can be. }
    - name: answers
      agent: value
      with: "{{ previous | selectattr('answer', 'defined') | map(attribute='answer') | map('trim') | list }}"
    - agent: fail
      if: not previous
      input: "every sample failed; the first: {{ steps.samples[0].error }}"
    # Case does not split the vote, and of equal counts the earliest wins.
    - name: winner
      agent: value
      with: "{{ previous | map('lower') | tally | first }}"
    - name: result
      agent: value
      with:
        answer: "{{ (steps.answers | map('lower') | zip(steps.answers) | selectattr('0', 'eq', previous.value) | first)[1] }}"
        votes: "{{ previous.count }}"
        of: "{{ steps.answers | length }}"
