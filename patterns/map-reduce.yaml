description: Does a task on a text of any length, part by part, and merges the results.

input_schema:
  type: object
  required: [text]
  additionalProperties: false
  properties:
    text: { type: string, minLength: 1, description: The long text. }
    task: { type: string, default: Summarise the text., description: What to do with it. }
    chunk_size: { type: integer, minimum: 1, default: 12000, description: The most characters in a part. }
    fan_in: { type: integer, minimum: 2, default: 8, description: The most results that one call merges. }

agents:
  mapper: { system: You work on one part of a long text. Use only what that part says. }
  reducer: { system: You merge partial results. Keep all that the task needs and add nothing. }

flow:
  agent: graph
  max_steps: 60
  input:
    - name: map
      agent: forEach
      over: input.text | chunks(input.chunk_size)
      input:
        agent: mapper
        input: "This is part {{ index + 1 }} of a longer text. Do this task for it: {{ input.task }}"
      next: reduce
    - name: reduce
      agent: forEach
      over: previous | chunks(input.fan_in)
      input:
        agent: reducer
        input: "These are the results for consecutive parts of a text. Merge them into one result of this task: {{ input.task }}"
      next: count
    - name: count
      agent: value
      with: "{{ 'several' if previous | length > 1 else 'one' }}"
      next: { several: reduce, one: result }
    - name: result
      agent: value
      with: "{{ previous[0] }}"
