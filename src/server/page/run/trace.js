// Builds the page's model of a run (steps, effects, questions and usage) from its server-sent events.

/**
 * @typedef {object} Step
 * @property {string} path
 * @property {string} agent
 * @property {string | null} name
 * @property {[number, number][]} spans when it ran: a resumed run may add another span
 * @property {number | null} since when it was entered, if it runs now
 * @property {string} text the reply that is being written
 * @property {Outcome} [outcome]
 * @property {Usage} [usage]
 *
 * @typedef {{ step: Step, depth: number, place: string, effects: Effect[] }} Line
 */

export class Trace {
  /** @type {(Heading & { input: Json }) | null} */ heading = null;
  /** @type {RunReport | null} Null while it runs. */ report = null;
  /** @type {Question[]} */ questions = [];
  /** @type {Map<string, Step>} */ steps = new Map();
  /** @type {Map<string, Effect>} */ effects = new Map();
  /** Whether a `questions` event has come since the stream last connected. */
  #wasAsked = false;

  /** @param {string} name @param {Json} data */
  hear(name, data) {
    const known = this.steps.get(data.path);
    if (name === "connected") {
      this.#wasAsked = false;
      for (const step of this.steps.values()) step.since = null;
    } else if (name === "run") this.heading = data;
    else if (name === "resumed") [this.report, this.questions] = [null, []];
    else if (name === "questions") [this.questions, this.#wasAsked] = [data.questions, true];
    else if (name === "end") {
      [this.report, this.questions] = [data, this.#wasAsked ? this.questions : []];
      for (const step of this.steps.values()) step.since = null;
    } else if (name === "entered") {
      // A resumed run enters its finished steps again, and those must not show as running.
      const step = this.#step(data);
      if (!["succeeded", "skipped"].includes(statusOf(step))) step.since = data.started;
    } else if (name === "left" && known) known.since = null;
    else if (name === "text" && known) known.text = (data.continues ? known.text : "") + data.text;
    else if (name === "step") {
      const step = Object.assign(this.#step(data), { outcome: data.outcome, usage: data.usage, since: null, text: "" });
      if (data.ended) step.spans.push([data.ended - data.ms, data.ended]);
    } else if (name === "returned") {
      const call = this.effects.get(data.path);
      if (call?.kind === "call") call.outcome = data.outcome;
    } else if (["chat", "call", "answer"].includes(name)) {
      this.effects.set(name === "answer" ? `${data.path}/answer` : data.path, data);
      const owner = this.#nearest(data.path);
      if (owner) owner.text = "";
    }
  }

  /** Each step after its parent, and concurrent ones in written order. @returns {Line[]} */
  lines() {
    /** @type {Map<Step | undefined, Line>} */
    const lines = new Map();
    const judges = this.#judges();
    const sorted = [...this.steps.values(), ...judges.values()].map((step) => ({
      step,
      key: this.#sortKey(step.path),
    }));
    for (const { step } of sorted.sort((left, right) => ORDER.compare(left.key, right.key))) {
      const parent = this.#nearest(above(step.path));
      const between = step.path.slice(parent?.path.length ?? 0).match(/[a-z]+ \d+|judge|fallback|postprocess/g) ?? [];
      const place = between.filter((part) => !["try 1", "draft 1", step.agent].includes(part)).join(", ");
      lines.set(step, { step, depth: (lines.get(parent)?.depth ?? -1) + 1, place, effects: [] });
    }
    for (const effect of this.effects.values()) {
      lines.get(judges.get(effect.path.match(JUDGE)?.[1] ?? "") ?? this.#nearest(effect.path))?.effects.push(effect);
    }
    return [...lines.values()];
  }

  /** The run's usage: from its report once it has stopped, and until then summed from its replies. @returns {Usage} */
  usage() {
    return this.report?.usage ?? [...this.effects.values()].reduce(withReply, NOTHING);
  }

  /**
   * Makes display steps for the model calls of a node's built-in judge or splitter, which the journal has no step for.
   */
  #judges() {
    /** @type {Map<string, Step>} */
    const judges = new Map();
    for (const effect of this.effects.values()) {
      const [, path, agent] = effect.path.match(JUDGE) ?? [];
      if (effect.kind !== "chat" || !path || this.steps.has(path)) continue;
      const step = judges.get(path) ?? { path, agent, name: null, spans: [], since: null, text: "" };
      step.spans.push([effect.ended - effect.ms, effect.ended]);
      step.outcome = effect.error ? { failed: effect.error } : { value: verdict(effect.reply?.text ?? "") };
      step.usage = withReply(step.usage ?? NOTHING, effect);
      judges.set(path, step);
    }
    return judges;
  }

  /**
   * A path's sort key. A splitter or a `oneOf` judge sorts before its siblings; other judges, fallbacks and
   * postprocessors sort after them.
   * @param {string} path
   */
  #sortKey(path) {
    return path.replace(/\/(judge|split|fallback|postprocess)/g, (_, word, at) => {
      const isFirst =
        word === "split" || (word === "judge" && this.#nearest(path.slice(0, at))?.agent.startsWith("oneOf"));
      return `/${isFirst ? "0" : "z"}${word}`;
    });
  }

  /** @param {{ path: string, agent: string, name?: string }} data */
  #step({ path, agent, name }) {
    const step = this.steps.get(path) ?? { path, agent, name: name ?? null, spans: [], since: null, text: "" };
    this.steps.set(path, step);
    return step;
  }

  /** The step at `path`, or else the nearest above it. @param {string} path @returns {Step | undefined} */
  #nearest(path) {
    return path ? (this.steps.get(path) ?? this.#nearest(above(path))) : undefined;
  }
}

/** @type {Usage} */
const NOTHING = { calls: 0, input_tokens: 0, output_tokens: 0, cost_usd: 0 };

/** @param {Usage} usage @param {Effect} effect @returns {Usage} */
function withReply(usage, effect) {
  if (effect.kind !== "chat" || !effect.reply || effect.reply.cached) return usage;
  const { tokens, cost_usd } = effect.reply;
  return {
    calls: usage.calls + 1,
    input_tokens: usage.input_tokens + (tokens?.input ?? 0),
    output_tokens: usage.output_tokens + (tokens?.output ?? 0),
    cost_usd: usage.cost_usd === null || cost_usd === undefined ? null : usage.cost_usd + cost_usd,
  };
}

/** Parses a judge's reply, which should be JSON, or else keeps its text. @param {string} text */
function verdict(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

const JUDGE = /^(.*\/(judge|split))(\/call \d+)?$/;
const ORDER = new Intl.Collator("en", { numeric: true });

/** @param {string} path */
const above = (path) => path.slice(0, Math.max(0, path.lastIndexOf("/"), path.lastIndexOf("[")));

/** @param {Step} step @returns {Status} */
export function statusOf({ since, outcome }) {
  if (since !== null) return "running";
  if (typeof outcome !== "object") return outcome ?? "cancelled";
  return "value" in outcome ? "succeeded" : "failed";
}

/** @param {Step} step @returns {[number, number][]} */
export const spansOf = ({ spans, since }) =>
  since === null ? spans : [...spans, [since, Math.max(since, Date.now())]];

/**
 * The time in which the run worked, without the days that it may have waited.
 * @param {Iterable<Step>} steps
 */
export function workingTime(steps) {
  /** @type {{ start: number, end: number, before: number }[]} */
  const stretches = [];
  for (const [start, end] of [...steps].flatMap(spansOf).sort(([left], [right]) => left - right)) {
    const last = stretches.at(-1);
    if (last && start <= last.end + 2) last.end = Math.max(last.end, end);
    else stretches.push({ start, end, before: last ? last.before + last.end - last.start : 0 });
  }
  /** How long the run had worked by `time`. @param {number} time */
  const at = (time) => {
    const stretch = stretches.findLast(({ start }) => start <= time);
    return stretch ? stretch.before + Math.min(time, stretch.end) - stretch.start : 0;
  };
  return { at, total: at(Infinity) };
}
