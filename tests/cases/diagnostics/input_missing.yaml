input_schema: { type: object, properties: { topic: { type: string } }, required: [topic] }
flow: { agent: value, with: "{{ input.topic }}" }
