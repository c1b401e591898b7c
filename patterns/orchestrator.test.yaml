cases:
  - name: each subtask gets a worker, and all results are joined
    input: { task: Plan a weekend in Lisbon. }
    replies:
      - { at: orchestrator, reply: { subtasks: [Pick the sights., Pick the food.] } }
      - { at: worker, when: [Lisbon, the sights], reply: The castle. }
      - { at: worker, when: [Lisbon, the food], reply: Sardines. }
      - { at: synthesizer, when: [Pick the sights., The castle., Sardines.], reply: See the castle and eat sardines. }
    expect: { output: See the castle and eat sardines., calls: 4 }

  - name: too many subtasks go back, and none is dropped
    input: { task: Plan a weekend in Lisbon., max_subtasks: 1 }
    replies:
      - { at: [orchestrator, attempt 1], reply: { subtasks: [Saturday., Sunday.] } }
      - { at: orchestrator, reply: { subtasks: [Both days.] } }
      - { at: worker, when: Both days., reply: A plan. }
      - { at: synthesizer, reply: The plan. }
    expect: { path: [orchestrator, orchestrator, worker, synthesizer] }
