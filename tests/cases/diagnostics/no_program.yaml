functions: { lint: { command: [no-such-linter] } }
flow: { agent: lint }
