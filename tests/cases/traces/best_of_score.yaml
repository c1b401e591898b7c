flow: { agent: bestOf, n: 3, score: output | length, input: { agent: llm, input: A slogan } }
replies: { slogan: [one, the longest, three] }
