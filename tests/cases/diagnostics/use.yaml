agent: sequence
input:
  - { agent: use, flow: missing.json }
  - { agent: use, flow: needs-worker.yaml, with: { txet: hi } }
  - { agent: use, flow: double.json, agents: { helper: llm } }
  - { agent: use, flow: use.yaml }
