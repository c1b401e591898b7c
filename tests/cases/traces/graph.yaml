flow:
  agent: graph
  state: { count: 0 }
  input:
    - name: count
      agent: value
      with: { action: "{{ 'again' if state.count < 2 else 'done' }}", state: { count: "{{ state.count + 1 }}" } }
      next: { again: count, done: tell }
    - { name: tell, agent: value, with: "{{ state.count }} times" }
