agent: value
with: 1
with: 2
