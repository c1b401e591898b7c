// The editor's form for each node of a flow, nested as the nodes are.

import { h } from "../dom.js";
import { isObject } from "../format.js";
import { iconButton } from "../widgets.js";
import { menu, record, set } from "./fields.js";

/** @typedef {import("./fields.js").Desk} Desk */
/** @typedef {{ title: string, hint: string, usual: string[], holds?: "one" | "many", input?: string, gives?: string }} Kind */

/**
 * The kinds of node. `usual` fields are shown even when empty. `gives` is the field that each child of such a node
 * gets, such as `when`.
 * @type {Record<string, Kind>}
 */
const KINDS = {
  llm: { title: "Model", hint: "Send an instruction to a model", usual: ["input"], input: "Instruction" },
  ask: { title: "Ask", hint: "Put a question to a person", usual: ["input"], input: "Question" },
  value: { title: "Value", hint: "Text or JSON, from a template", usual: ["with"] },
  use: { title: "Use", hint: "Run another flow, or a pattern", usual: ["flow", "with"] },
  plan: { title: "Plan", hint: "Have a model write the steps", usual: ["input", "agents"], input: "Goal" },
  sequence: { title: "Sequence", hint: "One step after another", usual: [], holds: "many" },
  parallel: { title: "Parallel", hint: "All at once", usual: [], holds: "many" },
  oneOf: { title: "One of", hint: "Choose a branch", usual: [], holds: "many", gives: "when" },
  forEach: { title: "For each", hint: "Once for each item of a list", usual: ["over"], holds: "one" },
  optimize: { title: "Optimize", hint: "Repeat until it is good", usual: ["criteria"], holds: "one" },
  bestOf: { title: "Best of", hint: "Keep the best candidate", usual: ["criteria"], holds: "many" },
  dag: { title: "DAG", hint: "Steps that depend on each other", usual: [], holds: "many", gives: "depends_on" },
  graph: { title: "Graph", hint: "Go from node to node, with loops", usual: [], holds: "many", gives: "next" },
  supervisor: { title: "Supervisor", hint: "The first agent directs the others", usual: [], holds: "many" },
  swarm: { title: "Swarm", hint: "Agents hand off to each other", usual: [], holds: "many" },
};
/** @type {Kind} */
const WRAPPED = { title: "Wrapped", hint: "", usual: [], holds: "one" };
const PLACEMENTS = ["when", "depends_on", "next"];

/** What `agent` means here, and the fields that the schema gives it. @param {Desk} desk @param {string} agent */
function meaning(desk, agent) {
  const { properties: common, allOf: cases } = desk.schema.definitions.Node.then;
  /** @type {Json} */
  const own = cases.find((/** @type {Json} */ each) => each.if.properties.agent.enum?.includes(agent)) ?? cases.at(-1);
  const name = own.if.properties.agent.enum?.at(-1);
  const isFunction = !name && !Object.hasOwn(desk.document.agents ?? {}, agent);
  const isSpecific = (/** @type {[string, Json]} */ [key, schema]) =>
    schema !== true &&
    (isFunction ? ["input", "with"].includes(key) : name ? name !== "llm" || key !== "with" : key !== "with");
  const properties = { ...common, ...Object.fromEntries(Object.entries(own.then.properties).filter(isSpecific)) };
  /** @type {Kind} */
  const kind = name
    ? (KINDS[name] ?? WRAPPED)
    : { ...KINDS.llm, title: agent, ...(isFunction && { usual: [], input: "Input" }) };
  if (!kind.holds && properties.input)
    properties.input = {
      type: "string",
      description: "`{{ input }}` is the run's input, and `{{ previous }}` the step before.",
    };
  const family = isFunction
    ? "functions"
    : !name || name === "llm"
      ? "agents"
      : name === "ask"
        ? "person"
        : kind.holds
          ? "group"
          : "";
  return { kind, properties, family };
}

/** @param {Desk} desk @returns {[string, string[][]][]} */
function choices({ document, builtins }) {
  const kinds = (/** @type {boolean} */ holds) =>
    Object.entries(KINDS).flatMap(([name, kind]) =>
      Boolean(kind.holds) === holds ? [[name, kind.title, kind.hint]] : [],
    );
  const named = (/** @type {string[]} */ names) => names.map((name) => [name, name]);
  return [
    ["Your agents and functions", named(Object.keys({ ...document.agents, ...document.functions }))],
    ["Steps", kinds(false)],
    ["Groups", kinds(true)],
    ["Built-in functions", named(builtins)],
  ];
}

/**
 * The form of the one node at `key`, or a menu to choose that node.
 * @param {Desk} desk @param {Fields} owner @param {string} key @param {string} path
 */
export function single(desk, owner, key, path) {
  if (!isObject(owner[key])) return adder(desk, "Choose a step", path, (node) => set(desk, owner, key, node));
  const remove = iconButton("cross", "Remove this step", () => desk.restructure(() => delete owner[key], path));
  return block(desk, owner[key], path, undefined, remove);
}

/** @param {Desk} desk @param {string} label @param {string} path @param {(node: Fields) => void} add */
const adder = (desk, label, path, add) =>
  menu(
    label,
    () => choices(desk),
    (agent) => desk.restructure(() => add(becoming(desk, {}, agent)), path),
  );

/** @param {Desk} desk @param {Fields} node @param {string} path @param {string | undefined} gives */
function many(desk, node, path, gives) {
  /** @type {Json[]} */
  const nodes = [node.input ?? []].flat();
  const change = (/** @type {() => void} */ edit, /** @type {string} */ focus) => () =>
    desk.restructure(() => {
      edit();
      node.input = nodes;
    }, focus);
  const child = (/** @type {Json} */ each, /** @type {number} */ index) => {
    const move = (/** @type {number} */ to) =>
      change(() => nodes.splice(to, 0, ...nodes.splice(index, 1)), `${path}/input/${to}`);
    return block(desk, isObject(each) ? each : {}, `${path}/input/${index}`, gives, [
      index > 0 && iconButton("up", "Move up", move(index - 1)),
      index < nodes.length - 1 && iconButton("down", "Move down", move(index + 1)),
      iconButton(
        "cross",
        "Remove this step",
        change(() => nodes.splice(index, 1), path),
      ),
    ]);
  };
  const add = (/** @type {Fields} */ added) => set(desk, node, "input", [...nodes, added]);
  return [nodes.map(child), adder(desk, "Add a step", `${path}/input/${nodes.length}`, add)];
}

/**
 * `node` as another kind, with all that still applies. A step that becomes a group goes inside it.
 * @param {Desk} desk @param {Fields} node @param {string} agent
 */
function becoming(desk, node, agent) {
  const [from, to] = [meaning(desk, node.agent ?? "llm"), meaning(desk, agent)];
  const { input, ...rest } = node;
  const pick = (/** @type {(key: string) => boolean} */ isKept) =>
    Object.fromEntries(Object.entries(node).filter(([key]) => isKept(key)));
  const isPlace = (/** @type {string} */ key) => PLACEMENTS.includes(key);
  if (to.kind.holds && !from.kind.holds) {
    const inner = rest.agent ? [pick((key) => !isPlace(key))] : [];
    return { agent, ...pick(isPlace), input: to.kind.holds === "many" ? inner : inner[0] };
  }
  const kept = { ...pick((key) => key in to.properties && key !== "input"), agent };
  if (!to.kind.holds) return { ...kept, ...(typeof input === "string" && to.properties.input && { input }) };
  const nodes = [input ?? []].flat();
  return {
    ...kept,
    input: to.kind.holds === "many" ? nodes : nodes.length > 1 ? { agent: "sequence", input: nodes } : nodes[0],
  };
}

/** @param {Desk} desk @param {Fields} node @param {string} path @param {string | undefined} placement @param {Child} tools @returns {Child} */
function block(desk, node, path, placement, tools) {
  if (node.agent === undefined && isObject(node.flow)) return single(desk, node, "flow", path);
  const { kind, properties, family } = meaning(desk, String(node.agent));
  const become = (/** @type {string} */ agent) =>
    desk.restructure(() => {
      const next = becoming(desk, node, agent);
      for (const key of Object.keys(node)) delete node[key];
      Object.assign(node, next);
    }, path);
  const oninput = () => set(desk, node, "name", name.value || undefined);
  const name = h("input.name", {
    value: node.name ?? "",
    placeholder: "Name",
    "aria-label": "Name of the step",
    oninput,
  });

  const absent = [...PLACEMENTS, "$schema", "conditions", "forEach"].filter(
    (key) => key !== placement && !(key in node),
  );
  const hidden = ["agent", "name", ...absent, ...(kind.holds ? ["input"] : [])];
  // A group with one of these keys is already configured, so its usual fields are not shown when empty.
  const isTold =
    kind.holds && Object.keys(node).some((key) => ["until", "score", "judge", "item", "forEach"].includes(key));
  const usual = [
    ...(placement ? [placement === "when" && "if" in node ? "if" : placement] : []),
    ...(isTold ? [] : kind.usual),
  ];
  const labels = { input: kind.input ?? "Input", approve: "A person approves it" };
  const { fields, menu: more } = record(desk, node, properties, { path, usual, hidden, labels });
  const inner =
    kind.holds === "many"
      ? many(desk, node, path, kind.gives)
      : kind.holds && single(desk, node, "input", `${path}/input`);
  const head = h(
    "header",
    {},
    menu(kind.title, () => choices(desk), become, "button.kind"),
    name,
    more,
    tools,
  );
  const attributes = { role: "group", "aria-label": node.name ?? kind.title, "data-path": path, "data-family": family };
  return h("div.block", attributes, head, fields, inner && h("div.blocks.inner", {}, inner));
}
