input: { tone: warm, names: [Ada, Bo] }
flow: { agent: forEach, over: input.names, input: { agent: llm, input: "Greet number {{ index }}" } }
replies: { Ada: [hi Ada], Bo: [hi Bo] }
