// What the API sends. api/openapi.yaml is the reference.

// biome-ignore lint/suspicious/noExplicitAny: users' values and schemas have no shape that is known here
type Json = any;
type Fields = Record<string, Json>;
type Child = Node | string | number | false | null | undefined | Child[];

type Status = "running" | "waiting" | "succeeded" | "failed" | "interrupted" | "damaged" | "skipped" | "cancelled";
type Usage = { calls: number; input_tokens: number; output_tokens: number; cost_usd: number | null };
type Heading = { run: string; flow: string; started: string };
type RunLine = Heading & { status: Status; usage: Usage | null };
type RunReport = { status: Status; output: Json; error: string | null; usage: Usage };
type Question = {
  id: string;
  kind: "approval" | "call" | "ask" | "interrupted";
  subject: string;
  value: Json;
  schema?: Json;
};
type Trigger = { name: string; webhook?: string; cron?: string; timezone?: string; words?: string; next?: string };
type Flow = { name: string; description: string | null; input_schema: Json; triggers: Trigger[]; error: string | null };

type Outcome = "skipped" | "waiting" | { value: Json } | { failed: string };
type ToolCall = { name: string; arguments: string };
type Message = { role: string; content: string; tool_calls?: ToolCall[] };
type Reply = {
  text: string;
  reasoning?: string;
  tool_calls?: ToolCall[];
  tokens?: { input: number; output: number };
  cost_usd?: number;
  cached?: boolean;
};
type Effect =
  | {
      kind: "chat";
      path: string;
      request: { model: string; messages: Message[] };
      reply?: Reply;
      error?: string;
      ms: number;
      ended: number;
    }
  | { kind: "call"; path: string; function: string; argument: Json; outcome?: Outcome }
  | { kind: "answer"; path: string; answer: "approve" | { reject: string } | { value: Json }; is_automatic?: boolean };

type Problem = {
  severity: "error" | "warning";
  message: string;
  help: string | null;
  place: { file: string; line: number; column: number } | null;
};
type Checked = {
  text: string;
  document: Json;
  is_simpliflow: boolean;
  problems: Problem[];
  diagram: string | null;
  builtins: string[];
};

/** What a view is given: the name in its address, and a signal that it has been left. */
type Visit = { name: string; query: URLSearchParams; signal: AbortSignal; mayEdit: boolean };
