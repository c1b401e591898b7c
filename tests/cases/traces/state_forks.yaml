# Branches see only their own writes and their dependencies'. The later in written order wins, however slow.
flow:
  agent: graph
  state: { a: 0, b: 0, kept: 0 }
  input:
    - name: branches
      agent: parallel
      next: tasks
      input:
        - { agent: sleep, with: 2, set: { a: first, b: first } }
        - agent: sequence
          input:
            - { agent: value, with: 0, set: { a: second } }
            - { agent: value, with: "{{ state }}" }
        - agent: sequence
          input: [{ agent: value, with: 0, set: { kept: lost } }, { agent: fail, with: "no" }]
          fallback: { agent: value, with: "{{ state.kept }}" }
    - name: tasks
      agent: dag
      next: end_state
      input:
        - { name: after, agent: value, with: "{{ state.b }}", set: { b: after }, depends_on: [before] }
        - { name: before, agent: value, with: "{{ state.b }}", set: { b: before, new: 1 } }
        - { name: beside, agent: value, with: "{{ state.b }}" }
    - { name: end_state, agent: value, with: "{{ state }}" }
