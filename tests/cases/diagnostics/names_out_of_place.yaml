agent: sequence
input:
  - { agent: value, with: "{{ item }} {{ attempt }} {{ output }} {{ state }} {{ error }}" }
  - { agent: value, with: 1, set: { n: 1 } }
  - { agent: value, with: 1, when: always, depends_on: [a], next: b }
