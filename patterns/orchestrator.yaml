description: Splits a task into independent parts, has workers do them at once, and joins their results.

input_schema:
  type: object
  required: [task]
  additionalProperties: false
  properties:
    task: { type: string, description: What to do. }
    max_subtasks: { type: integer, minimum: 1, default: 6, description: The most parts. }

agents:
  orchestrator: { system: You split a task into as few parts as it needs. No part may depend on another's result. }
  worker: { system: You do one part of a larger task. Others do the rest. }
  synthesizer: { system: You join the results of a task's parts into one whole. Settle any conflicts between them. }

flow:
  agent: sequence
  input:
    - name: divide
      agent: optimize
      until: output.subtasks | length <= input.max_subtasks
      input:
        agent: orchestrator
        input: "Split this task into at most {{ input.max_subtasks }} subtasks: {{ input.task }}"
        output_schema:
          type: object
          required: [subtasks]
          properties:
            subtasks: { type: array, minItems: 1, items: { type: string, description: A complete instruction. } }
    - name: work
      agent: forEach
      over: previous.subtasks
      input:
        agent: worker
        input: "The whole task: {{ input.task }}\nYour part: {{ item }}"
    - agent: synthesizer
      context: [steps.divide.subtasks | zip(steps.work) | list]
      input: "Those are the parts and their results. Give the result of the whole task: {{ input.task }}"
