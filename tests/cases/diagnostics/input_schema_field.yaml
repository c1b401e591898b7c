input_schema: { type: object, properties: { topic: { type: string } }, additionalProperties: false }
flow: { agent: value, with: "{{ input.topics }}" }
