description: Tries a cheap model first, and a strong one only if that fails or its answer does not pass a check.

input_schema:
  type: object
  required: [task]
  additionalProperties: false
  properties:
    task: { type: string, description: What to do. }

agents:
  cheap: {}
  checker: { system: You check an answer to a task. Pass it only if you are sure that it is correct and complete. }
  strong: { model: openai/gpt-4o }

flow:
  agent: optimize
  max_iterations: 1
  input: { agent: cheap, context: [], input: "{{ input.task }}" }
  judge:
    agent: checker
    context: [input.task, previous]
    output_schema:
      type: object
      required: [reason, pass]
      properties:
        reason: { type: string }
        pass: { type: boolean, description: Whether the answer is correct and complete. }
  fallback: { agent: strong, context: [], input: "{{ input.task }}" }
