input: hello
flow:
  agent: oneOfAgent
  conditions: [It is about money]
  input: [{ agent: value, with: money }, { agent: value, with: other }]
replies: { conditions: ["<think>hm</think>```json\n{\"reason\": \"a greeting\", \"index\": -1}\n```"] }
