input: a call
flow:
  agent: dag
  input:
    - { agent: llm, name: report, input: Report, depends_on: [risk, tone, alarm] }
    - { agent: llm, name: risk, input: Risk? }
    - { agent: sleep, name: tone, with: 2 }
    - { agent: value, name: urgent, with: now, depends_on: [risk], if: "previous == 'high'" }
    - { agent: value, name: alarm, with: ring, depends_on: [urgent] }
replies: { Report: [all is well], Risk: [low] }
