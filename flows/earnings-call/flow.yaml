description: Finds an earnings call, has three analysts read it at once, and writes a risk report whose quotes are checked.

# A model's thinking is billed as output, so the budget leaves room for it.
budget: { usd: 2 }

input_schema: { type: string, description: "Which call, in words." }

agents:
  fetcher:
    system: You find the one earnings call that is asked for. Search for it; never guess an id.
    tools: [search_calls]
    max_tool_iterations: 4
    output_schema:
      type: object
      required: [id]
      properties:
        id: { type: [string, "null"], description: Null if there is no such call. }
  analyst:
    system: You are an equity analyst. Report at most four findings. Back each with a short quote that is copied exactly.
  risk_officer:
    system: You turn analysts' findings into a risk report. Keep only risks that a quote supports.
    output_schema:
      type: object
      required: [summary, risks, rating]
      properties:
        summary: { type: string }
        risks:
          type: array
          items:
            type: object
            required: [risk, quote, severity]
            properties:
              risk: { type: string }
              quote: { type: string, description: Copied exactly from the call. }
              severity: { enum: [low, medium, high] }
        rating: { enum: [low, medium, high] }

functions:
  search_calls:
    python: calls.py:search_calls
    idempotent: true
    description: List the earnings calls whose title holds every word of the query. An empty query lists them all.
    parameters: { type: object, required: [query], properties: { query: { type: string } } }
  read_call: { python: "calls.py:read_call", idempotent: true }
  check_quotes: { python: "calls.py:check_quotes", idempotent: true }

flow:
  agent: sequence
  input:
    - { name: call, agent: fetcher, input: "Find this call: {{ input }}" }
    - { agent: fail, if: previous.id is none, input: "no transcript fits: {{ input }}" }
    - { name: transcript, agent: read_call, with: "{{ previous.id }}" }
    - name: findings
      agent: parallel
      context: [previous]
      input:
        - { name: figures, agent: analyst, input: "Examine revenue, margins, cash and debt." }
        - { name: outlook, agent: analyst, input: "Examine the guidance, and what it depends on." }
        - { name: candour, agent: analyst, input: "Examine the answers: what was hedged or dodged?" }
    - name: report
      agent: optimize
      context: [steps.figures, steps.outlook, steps.candour, steps.transcript]
      input: { agent: risk_officer, input: Write the risk report. }
      judge:
        agent: check_quotes
        with: { quotes: "{{ previous.risks | map(attribute='quote') | list }}", transcript: "{{ steps.transcript }}" }
    - { name: result, agent: value, with: "{{ dict(previous, call=steps.call.id) }}" }
