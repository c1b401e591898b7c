input_schema:
  type: object
  properties: { text: { type: string } }
  required: [text]
  additionalProperties: false
flow: { agent: worker, input: "{{ input.text }}" }
