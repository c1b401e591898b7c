flow: { agent: llm, input: Shout hello, tools: [shout], max_tool_iterations: 2 }
replies: { Shout: [{ call: shout, arguments: { text: hello } }] }
