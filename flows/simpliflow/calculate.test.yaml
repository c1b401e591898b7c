# The scripted code really runs, in the sandbox.
real: execute_python_code

cases:
  - name: the explainer gets what the program printed
    input_file: question.txt
    replies:
      - at: Programmer
        reply: |
          ```python
          rate = 0.045 / 12
          print(f"Monthly payment: {250_000 * rate / (1 - (1 + rate) ** -360):.2f}")
          ```
      - { at: Explainer, when: "1266.71", reply: You would pay 1266.71 a month. }
    expect: { includes: "1266.71" }

  - name: a program that fails gives no answer
    input: What is 1 divided by 0?
    replies: [{ at: Programmer, reply: print(1 / 0) }]
    expect: { error: ZeroDivisionError, never: Explainer }
