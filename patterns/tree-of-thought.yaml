description: Searches for a line of reasoning step by step, keeping only the most promising, and answers from the best.

input_schema:
  type: object
  required: [problem]
  additionalProperties: false
  properties:
    problem: { type: string, description: What to solve. }
    depth: { type: integer, minimum: 1, default: 3, description: How many steps a line has. }
    breadth: { type: integer, minimum: 1, default: 3, description: How many next steps to try from each line. }
    beam: { type: integer, minimum: 1, default: 2, description: How many lines to keep after each step. }

agents:
  proposer: { system: You propose next steps towards solving a problem. Each is short and differs from the others. }
  rater: { system: You rate how likely some steps are to lead to a correct solution. A mistake in them rates 0. }
  solver: { system: You finish solving a problem. Mend any mistake in the steps that you are given. }

flow:
  agent: sequence
  input:
    - name: search
      agent: forEach
      over: range(input.depth)
      state: { lines: [{ thoughts: [] }] }
      input:
        agent: sequence
        input:
          - name: expand
            agent: forEach
            over: state.lines
            input:
              agent: sequence
              input:
                - name: propose
                  agent: proposer
                  context: []
                  input: |-
                    The problem: {{ input.problem }}
                    The steps so far: {{ item.thoughts }}
                    Propose {{ input.breadth }} alternatives for the one next step.
                  output_schema:
                    type: object
                    required: [thoughts]
                    properties:
                      thoughts: { type: array, items: { type: string }, minItems: 1 }
                - { name: line, agent: value, with: "{{ item.thoughts }}" }
                - agent: forEach
                  over: steps.propose.thoughts[:input.breadth]
                  input:
                    agent: sequence
                    input:
                      - { name: longer, agent: value, with: "{{ steps.line + [item] }}" }
                      - agent: rater
                        context: [input.problem, previous]
                        output_schema:
                          type: object
                          required: [reason, score]
                          properties:
                            reason: { type: string }
                            score: { type: number, minimum: 0, maximum: 10, description: How promising the steps are. }
                      - agent: value
                        with: { thoughts: "{{ steps.longer }}", score: "{{ previous.score }}" }
          - name: prune
            agent: value
            with: "{{ (previous | flatten | sort(attribute='score', reverse=true))[:input.beam] }}"
            set: { lines: "{{ output }}" }
    - agent: solver
      context: []
      input: |-
        The problem: {{ input.problem }}
        The most promising steps: {{ previous[-1][0].thoughts }}
        Give the solution.
