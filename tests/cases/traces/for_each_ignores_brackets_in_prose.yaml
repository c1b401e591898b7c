input: ["- [ ] fix it\n```sh\nmake\n```", "[1] Smith\n[2] Jones [3]", "<think>[0]</think>Here:\n```json\n[7]\n```"]
flow: { agent: forEach, on_error: collect, input: { agent: forEach, input: { agent: value, with: "{{ item }}" } } }
