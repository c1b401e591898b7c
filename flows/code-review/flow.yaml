description: Reviews a Python module, and mends it until its unit tests pass in the sandbox. It yields a patch and changes no file.

budget: { calls: 10 }

input_schema:
  type: object
  required: [module, tests]
  additionalProperties: false
  properties:
    module: { type: string, description: "The module's path, absolute or from this folder." }
    tests: { type: string, description: The path of its unittest file. }
    attempts: { type: integer, minimum: 1, maximum: 6, default: 4 }

agents:
  reviewer:
    system: You review Python code. Report bugs only and no matters of taste.
    output_schema:
      type: object
      required: [findings]
      properties:
        findings: { type: array, items: { type: string, description: One bug and its cause. } }
  coder:
    system: >-
      You mend Python code with the smallest change that removes the cause; never special-case a test.
      Reply with the whole module in one code block.

functions:
  test_program: { python: "review.py:test_program", idempotent: true }
  sandbox: { builtin: run_python, idempotent: true }
  patch: { python: "review.py:patch", idempotent: true }

flow:
  agent: sequence
  input:
    - { name: code, agent: read_file, with: "{{ input.module }}" }
    - { name: tests, agent: read_file, with: "{{ input.tests }}" }
    - name: before
      agent: test_program
      with: { path: "{{ input.module }}", code: "{{ steps.code }}", tests: "{{ steps.tests }}" }
      postprocess: sandbox
    - name: review
      agent: reviewer
      context: [steps.code, steps.tests]
      input: "Review the code. Its tests say:\n{{ (previous | fromjson).reason }}"
    - name: mended
      agent: optimize
      if: steps.review.findings or not (steps.before | fromjson).pass
      max_iterations: "{{ input.attempts }}"
      context: [steps.code, steps.tests, steps.review]
      input: { agent: coder, input: Mend the code so that the findings are dealt with and the tests pass., postprocess: extract_code }
      judge:
        name: after
        agent: sequence
        input:
          - agent: test_program
            with: { path: "{{ input.module }}", code: "{{ previous }}", tests: "{{ steps.tests }}" }
          # Code that never ends is one more failed attempt.
          - { agent: sandbox, fallback: { agent: value, with: { reason: "{{ error }}", pass: false } } }
    - name: changes
      agent: patch
      with: { path: "{{ input.module }}", old: "{{ steps.code }}", new: "{{ steps.mended or steps.code }}" }
    - { name: result, agent: value, with: { findings: "{{ steps.review.findings }}", patch: "{{ previous }}" } }
