openapi: 3.1.0
info:
  title: nestflow
  description: Runs the flows of one folder. Every refusal is an object with `error`.
  version: filled in when it is served
security: [{ token: [] }]
paths:
  /api/runs:
    post:
      operationId: startRun
      summary: Start a run. It is journalled before the answer is sent.
      parameters:
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [flow]
              additionalProperties: false
              properties:
                flow: { type: string, description: The file's name without its ending. }
                input: { description: Any JSON. }
      responses: &started
        "200": { $ref: "#/components/responses/Report" }
        "202": { $ref: "#/components/responses/Accepted" }
        default: &refused { $ref: "#/components/responses/Refused" }
    get:
      operationId: listRuns
      summary: List the store's runs, the latest to have started first.
      parameters: &selection
        - { name: flow, in: query, schema: { type: string } }
        - { name: status, in: query, schema: { $ref: "#/components/schemas/Status" } }
        - { name: limit, in: query, description: Runs to a page., schema: { type: integer, minimum: 1, maximum: 1000, default: 50 } }
        - { name: after, in: query, description: The `next` of the page before., schema: { type: string } }
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                allOf: [{ $ref: "#/components/schemas/Page" }]
                required: [runs]
                properties:
                  runs:
                    type: array
                    items:
                      allOf: [{ $ref: "#/components/schemas/Heading" }]
                      required: [status, usage]
                      properties:
                        status: { $ref: "#/components/schemas/Status" }
                        usage: { oneOf: [{ $ref: "#/components/schemas/Usage" }, { type: "null" }] }
        default: *refused
  /api/runs/{run}:
    parameters: [&run { $ref: "#/components/parameters/run" }]
    get:
      operationId: getRun
      summary: Get what `nestflow run --json` prints.
      parameters: [{ $ref: "#/components/parameters/wait" }]
      responses: &reported
        "200": { $ref: "#/components/responses/Report" }
        default: *refused
  /api/runs/{run}/story:
    parameters: [*run]
    get:
      operationId: getStory
      summary: Get what `nestflow show --json` prints, with every step, prompt and reply.
      responses:
        "200":
          description: The report, the input and the steps.
          content:
            application/json:
              schema:
                allOf: [{ $ref: "#/components/schemas/Report" }]
                required: [input, tree]
                properties: { input: {}, tree: { type: array, items: { type: object } } }
        default: *refused
  /api/runs/{run}/diagram:
    parameters: [*run]
    get:
      operationId: getRunDiagram
      summary: Draw the flow that the run started with.
      responses:
        "200":
          description: The picture.
          content:
            application/json:
              schema: { type: object, required: [diagram], properties: { diagram: { $ref: "#/components/schemas/Diagram" } } }
        default: *refused
  /api/runs/{run}/events:
    parameters: [*run]
    get:
      operationId: followRun
      summary: Follow a run from its start until it stops.
      description: >-
        Each event's data is JSON. `run`, `step`, `chat`, `call`, `returned`, `answer` and `resumed` come from the
        journal and have ids. `entered`, `left`, `text` and `questions` tell what is happening now. `end` is the
        last, and holds the report.
      parameters:
        - { name: Last-Event-ID, in: header, description: Goes on after this event., schema: { type: string } }
      responses:
        "200": { description: Server-sent events., content: { text/event-stream: { schema: { type: string } } } }
        default: *refused
  /api/runs/{run}/questions/{question}:
    parameters: [*run, { name: question, in: path, required: true, schema: { type: string } }]
    post:
      operationId: answerQuestion
      summary: Answer one question, and go on with the run.
      parameters: &manner
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/stream"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              minProperties: 1
              maxProperties: 1
              additionalProperties: false
              properties:
                approve: { const: true }
                reject: { type: string, description: The feedback. }
                value: { description: "The answer, or what to use in place of what was shown." }
                text: { type: string, description: "A value as a person typed it: JSON where the question is about JSON." }
      responses: *started
  /api/runs/{run}/resume:
    parameters: [*run]
    post:
      operationId: resumeRun
      summary: Go on with a run that failed or was cancelled, repeating nothing that finished.
      parameters: *manner
      responses: *started
  /api/runs/{run}/cancel:
    parameters: [*run]
    post:
      operationId: cancelRun
      summary: Fail a run that is running or waiting.
      responses: *reported
  /api/questions:
    get:
      operationId: listQuestions
      summary: List the questions that wait for a person. Pages and `total` count runs.
      parameters: *selection
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                allOf: [{ $ref: "#/components/schemas/Page" }]
                required: [questions]
                properties: { questions: { type: array, items: { $ref: "#/components/schemas/Question" } } }
        default: *refused
  /api/flows:
    get:
      operationId: listFlows
      summary: List the flows.
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema:
                type: object
                required: [flows]
                properties:
                  flows: { type: array, items: { $ref: "#/components/schemas/Flow" } }
        default: *refused
  /api/flows/{flow}:
    parameters: [&flow { name: flow, in: path, required: true, schema: { type: string } }]
    get:
      operationId: getFlow
      summary: Describe and draw one flow.
      responses:
        "200":
          description: The flow.
          content:
            application/json:
              schema:
                allOf: [{ $ref: "#/components/schemas/Flow" }]
                required: [diagram]
                properties: { diagram: { $ref: "#/components/schemas/Diagram" } }
        default: *refused
  /api/flows/{flow}/source:
    parameters: [*flow]
    get:
      operationId: getSource
      summary: Read a flow's file.
      security: &editing [{ editToken: [] }]
      responses:
        "200":
          description: The file.
          content:
            application/json:
              schema:
                type: object
                required: [file, text, version]
                properties: { file: { type: string }, text: { type: string }, version: { type: string } }
        default: *refused
  /api/drafts/check:
    post:
      operationId: checkDraft
      summary: Check and draw a flow that is not saved.
      security: *editing
      requestBody: &draft
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Draft" } } }
      responses:
        "200":
          description: The draft, with or without mistakes.
          content:
            application/json:
              schema:
                type: object
                required: [text, document, is_simpliflow, problems, diagram, builtins]
                properties:
                  text: { type: string }
                  document: { description: "The text as JSON, a simpliflow file converted; null if it cannot be read." }
                  is_simpliflow: { type: boolean }
                  problems: { type: array, items: { $ref: "#/components/schemas/Problem" } }
                  diagram: { $ref: "#/components/schemas/Diagram" }
                  builtins: { type: array, items: { type: string }, description: The functions that every flow has. }
        default: *refused
  /api/drafts/save:
    post:
      operationId: saveDraft
      summary: Save a flow that has no mistake.
      security: *editing
      requestBody: *draft
      responses:
        "200":
          description: It is saved.
          content:
            application/json:
              schema: { type: object, required: [name, version], properties: { name: { type: string }, version: { type: string } } }
        default: *refused
  /hooks/{flow}/{trigger}:
    parameters: [*flow, { name: trigger, in: path, required: true, schema: { type: string } }]
    post:
      operationId: fireWebhook
      summary: Start a run with the body as its input. The bearer token may be the webhook's secret.
      security: [{ token: [] }, { signature: [] }]
      parameters:
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/key"
      requestBody:
        content: { application/json: { schema: {} }, text/plain: { schema: { type: string } } }
      responses: *started
  /api/rights:
    get:
      operationId: getRights
      summary: Say whether this token may edit flows.
      responses:
        "200":
          description: The token is known.
          content: { application/json: { schema: { type: object, required: [may_edit], properties: { may_edit: { type: boolean } } } } }
        default: *refused
  /api/health:
    get:
      operationId: getHealth
      summary: Say that the server is up, and has gone on with its unfinished runs.
      security: []
      responses:
        "200":
          description: It is.
          content: { application/json: { schema: { type: object, required: [status], properties: { status: { const: ok } } } } }
        default: *refused
  /api/openapi.json:
    get:
      operationId: getOpenApi
      summary: Get this document.
      security: []
      responses: &document
        "200": { description: The document., content: { application/json: { schema: { type: object } } } }
        default: *refused
  /api/schema.json:
    get:
      operationId: getFlowSchema
      summary: Get the JSON Schema of flow files.
      security: []
      responses: *document
components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: NESTFLOW_TOKEN or the edit token. }
    editToken: { type: http, scheme: bearer, description: "NESTFLOW_EDIT_TOKEN, with --edit." }
    signature: { type: apiKey, in: header, name: X-Hub-Signature-256, description: "`sha256=` and the body's HMAC." }
  parameters:
    run: { name: run, in: path, required: true, schema: { type: string } }
    wait:
      name: wait
      in: query
      description: Waits up to these seconds for the run to stop, and answers with its report.
      schema: { type: number, minimum: 0, maximum: 3600 }
    stream:
      name: stream
      in: query
      description: Asks models for their replies piece by piece, for `text` events.
      schema: { type: boolean, default: false }
    key:
      name: Idempotency-Key
      in: header
      description: The same key for the same flow gives the same run.
      schema: { type: string }
  responses:
    Accepted:
      description: The run is under way.
      content: { application/json: { schema: { type: object, required: [run], properties: { run: { type: string } } } } }
    Report:
      description: The run as it stands.
      content: { application/json: { schema: { $ref: "#/components/schemas/Report" } } }
    Refused:
      description: >-
        400 a malformed request; 401 no known token; 403 a wrong host, origin or right; 404 no such flow or run; 409
        the run or file is not in that state; 413 too long a body; 422 a wrong flow, input or answer; 429 too many runs
        in flight; 503 the server is stopping.
      content: { application/json: { schema: { type: object, required: [error], properties: { error: { type: string } } } } }
  schemas:
    Status: { type: string, enum: [running, waiting, succeeded, failed, interrupted, damaged] }
    Usage:
      type: object
      required: [calls, input_tokens, cached_input_tokens, output_tokens, cost_usd, known_cost_usd]
      properties:
        calls: { type: integer }
        input_tokens: { type: integer }
        cached_input_tokens: { type: integer, description: The part of input_tokens that providers read from their prompt cache. }
        output_tokens: { type: integer }
        cost_usd: { type: [number, "null"], description: Null if the cost of any call is unknown. }
        known_cost_usd: { type: number, description: The least that the calls cost. }
    Report:
      type: object
      required: [run, status, output, steps, error, usage, waiting]
      properties:
        run: { type: string }
        status: { $ref: "#/components/schemas/Status" }
        output: { description: "The flow's value, or null." }
        steps:
          type: object
          description: Each named node.
          additionalProperties:
            type: object
            properties:
              value: {}
              usage: { $ref: "#/components/schemas/Usage" }
              cached: { type: boolean, description: Whether all its replies came from the cache. }
              tools: { type: array, items: { type: object }, description: The tools that its model called. }
        error: { type: [string, "null"] }
        usage: { $ref: "#/components/schemas/Usage" }
        waiting:
          type: array
          items: { type: object, required: [id, value], properties: { id: { type: string }, value: {} } }
    Heading:
      type: object
      required: [run, flow, started]
      properties: { run: { type: string }, flow: { type: string }, started: { type: string, format: date-time } }
    Page:
      type: object
      required: [total, next]
      properties: { total: { type: integer }, next: { type: [string, "null"] } }
    Question:
      allOf: [{ $ref: "#/components/schemas/Heading" }]
      required: [id, kind, subject, path, value]
      properties:
        id: { type: string }
        kind: { type: string, enum: [approval, call, ask, interrupted] }
        subject: { type: string, description: The node or function that asks. }
        path: { type: string }
        value: { description: "The value, the function's argument, or the question." }
        schema: { description: The JSON Schema that a value must match. }
    Flow:
      type: object
      required: [name, description, input_schema, triggers, error]
      properties:
        name: { type: string }
        description: { type: [string, "null"] }
        input_schema: { description: "A JSON Schema, or null." }
        error: { type: [string, "null"], description: Why it cannot run. }
        triggers:
          type: array
          items:
            type: object
            required: [name]
            properties:
              name: { type: string }
              webhook: { type: string, description: Its path. }
              cron: { type: string }
              timezone: { type: string }
              words: { type: string, description: The schedule in English. }
              next: { type: [string, "null"], format: date-time }
    Diagram: { type: [string, "null"], description: "SVG, or null if the flow cannot be drawn." }
    Draft:
      type: object
      required: [file]
      additionalProperties: false
      properties:
        file: { type: string, description: "Its name in the folder, such as triage.yaml." }
        text: { type: string }
        document: { description: "In place of `text`: JSON, to be written in the file's format." }
        version: { type: [string, "null"], description: Of the file that it replaces. Without one the file must be new. }
    Problem:
      type: object
      required: [severity, message, help, place]
      properties:
        severity: { type: string, enum: [error, warning] }
        message: { type: string }
        help: { type: [string, "null"] }
        place:
          type: [object, "null"]
          properties: { file: { type: string }, line: { type: integer }, column: { type: integer } }
