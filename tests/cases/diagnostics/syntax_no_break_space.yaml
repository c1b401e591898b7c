agent: value
with: 1
name: a
