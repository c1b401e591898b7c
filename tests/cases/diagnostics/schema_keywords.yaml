agent: sequence
input:
  - { agent: ask, output_schema: { amount: number } }
  - { agent: ask, output_schema: { type: object, require: [a], nullable: true, properties: { a: { typ: string } } } }
