flow: { agent: optimize, criteria: Fine, max_iterations: 1, input: { agent: value, with: 1 } }
replies:
  criteria: ['A pass would be {"reason": "ok", "pass": true}. Verdict: {"reason": "bad", "pass": false}', '{"reason": "bad", "pass": false}']
