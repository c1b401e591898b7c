flow:
  agent: llm
  input: Rate it
  output_schema: { type: object, properties: { stars: { type: integer, maximum: 5 } }, required: [stars] }
replies: { Rate: ['{"stars": 9}', 'Sure! {"stars": 4} Anything else?'] }
