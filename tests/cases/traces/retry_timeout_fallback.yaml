flow:
  agent: sleep
  with: 60
  timeout: 2
  retry: { times: 2, wait: 10 }
  fallback: { agent: value, with: "gave up: {{ error }}" }
