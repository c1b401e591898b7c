# The scripted code is really tested, in the sandbox.
real: [test_program, sandbox, patch]
replies:
  - { at: reviewer, when: test_even, reply: { findings: [It sorts in place., It ignores even counts.] } }
  - at: coder
    reply: |
      ```python
      def median(values: list[float]) -> float:
          ordered = sorted(values)
          return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
      ```

cases:
  - name: it goes round until the tests pass
    input_file: input.json
    replies:
      - { at: [coder, attempt 1], reply: "def median(values:" }
      - { at: [coder, attempt 2], when: SyntaxError, reply: "def median(values): return sorted(values)[len(values) // 2]" }
    expect:
      path: [coder, after, coder, after, coder, after]
      includes: { patch: ["-    values.sort()", "+    ordered = sorted(values)"] }

  - name: code that never passes yields no patch
    input: { module: sample/stats.py, tests: sample/test_stats.py, attempts: 2 }
    replies: [{ at: coder, reply: "def median(values): return 2" }]
    expect: { error: [none of 2 attempts passed, 2 != 2.5], never: patch }

  - name: code that exits early does not pass
    input: { module: sample/stats.py, tests: sample/test_stats.py, attempts: 1 }
    replies: [{ at: coder, reply: raise SystemExit(0) }]
    expect: { error: SystemExit }

  - name: code that runs out of time is tried again
    input_file: input.json
    functions: [{ at: [sandbox, attempt 1], fail: it ran out of time }]
    expect: { path: [coder, coder], includes: { patch: sorted } }

  - name: sound code is left alone
    input_file: input.json
    functions: [{ at: sandbox, result: '{"reason": "All tests pass.", "pass": true}' }]
    replies: [{ at: reviewer, when: All tests pass, reply: { findings: [] } }]
    expect: { output: { findings: [], patch: "" }, calls: 1 }
