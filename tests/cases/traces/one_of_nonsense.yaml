input: hello
flow: { agent: oneOf, input: [{ agent: value, with: money, when: It is about money }] }
replies: { conditions: [I cannot say, '{"index": 7}', '{"reason": "x"}'] }
