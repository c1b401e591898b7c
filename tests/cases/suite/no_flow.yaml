cases: [{ name: a }]
