agent: dag
input:
  - { agent: value, name: egg, with: 1, depends_on: [hen] }
  - { agent: value, name: hen, with: 1, depends_on: [egg] }
  - { agent: value, name: farm, with: 1 }
  - { agent: value, name: shop, with: "{{ steps.farm }}", depends_on: [fram] }
  - { agent: value, with: 1 }
  - { agent: value, name: farm, with: 2 }
