agent: sequence
input:
  - { agent: value, with: { title: Dune } }
  - { agent: value, name: heading, with: "# {{ previous.titel | upper }}" }
