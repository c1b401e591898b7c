functions: { stock: { command: [python3, -c, "import sys; sys.exit('no such item')"] } }
flow: { agent: forEach, over: "['nut']", input: { agent: stock } }
