description: Has a debater argue each position over several rounds, and an arbiter decide.

input_schema:
  type: object
  required: [question]
  additionalProperties: false
  properties:
    question: { type: string, description: What to decide. }
    positions:
      type: array
      items: { type: string }
      minItems: 2
      default: ["Yes", "No"]
      description: One for each debater.
    rounds: { type: integer, minimum: 1, default: 2, description: How often each speaks. }

agents:
  debater: { system: You argue one position honestly and briefly. Answer the other side's best points. }
  arbiter: { system: You decide a debate on the strength of its arguments and not by their length or order. }

flow:
  agent: sequence
  input:
    - name: rounds
      agent: forEach
      over: range(input.rounds)
      state: { transcript: null }
      # All speak at once, so each hears only the earlier rounds.
      input:
        name: round
        agent: forEach
        over: input.positions
        set: { transcript: "{{ (state.transcript or []) + output }}" }
        input:
          agent: sequence
          input:
            - agent: debater
              context: [state.transcript]
              input: "The question: {{ input.question }}\nArgue this position: {{ item }}"
            - agent: value
              with: { position: "{{ item }}", argument: "{{ previous }}" }
    - agent: arbiter
      context: [previous | flatten]
      input: "That was the debate. Now answer its question: {{ input.question }}"
      output_schema:
        type: object
        required: [reason, answer]
        properties:
          reason: { type: string }
          answer: { type: string }
