description: Has a critic review a draft, and the author revise it, until it passes or the rounds run out.

input_schema:
  type: object
  required: [task]
  additionalProperties: false
  properties:
    task: { type: string, description: What to write. }
    criteria: { type: string, default: "It is correct, complete and clear.", description: What the critic checks. }
    rounds: { type: integer, minimum: 1, default: 3, description: The most drafts. }

agents:
  author: { system: You write with care. Reply with the work alone. }
  critic: { system: You review a draft against its task and criteria. Name each real fault and how to mend it. }

flow:
  agent: optimize
  max_iterations: "{{ input.rounds }}"
  on_exhausted: last
  input:
    agent: author
    context: []
    input: "{{ input.task }}\n\nCriteria: {{ input.criteria }}"
  judge:
    agent: critic
    context: [input.task, input.criteria, previous]
    output_schema:
      type: object
      required: [reason, pass]
      properties:
        reason: { type: string, description: What must change in the draft. }
        pass: { type: boolean, description: Whether the draft does the task and meets the criteria. }
