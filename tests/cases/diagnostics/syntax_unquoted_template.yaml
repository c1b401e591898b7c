agent: value
with: {{ input }}
