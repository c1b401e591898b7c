// One flow: its form, its diagram, its triggers and its latest runs.

import { get, post } from "../api.js";
import { diagram } from "../diagram.js";
import { h, icon } from "../dom.js";
import { jsonOrText, schemaForm } from "../form.js";
import { asText } from "../format.js";
import { address, attempt, badge, failure, labelled, pageHead, panel, when } from "../widgets.js";

/** @param {Visit} visit */
export async function flow({ name, query, mayEdit }) {
  const path = encodeURIComponent(name);
  /** @type {[Flow & { diagram: string | null }, { runs: RunLine[] }, { input: Json } | null]} */
  const [flow, { runs }, earlier] = await Promise.all([
    get(`flows/${path}`),
    get(`runs?flow=${path}&limit=5`),
    query.has("like") ? get(`runs/${encodeURIComponent(query.get("like") ?? "")}/story`) : null,
  ]);
  const edit = mayEdit && h("a.button", { href: address("edit", name) }, icon("edit"), "Edit");
  const head = pageHead(name, flow.description, edit);
  if (flow.error) return [head, failure(flow.error)];

  const picture = diagram();
  picture.draw(flow.diagram, "This flow is too large to draw.");
  const all = h("a", { href: `#/runs?flow=${path}` }, "See all");
  const side = [
    panel("Start a run", runForm(flow, earlier?.input ?? undefined)),
    flow.triggers.length > 0 && panel("Triggers", h("ul.rows", {}, flow.triggers.map(trigger))),
    runs.length > 0 && panel("Latest runs", h("ul.rows", {}, runs.map(latest)), all),
  ];
  return [head, h("div.split.narrow", {}, h("div.stack", {}, side), picture.element)];
}

/** @param {Flow} flow @param {Json} input what the form starts with */
function runForm({ name, input_schema }, input) {
  const text = h("textarea.tall", { value: asText(input ?? "") });
  const free = {
    element: labelled("Input", text, "Text, or a JSON object or list. It may be empty."),
    read: () => (/^\s*(\{\s*["}]|\[.*\]\s*$)/s.test(text.value) ? jsonOrText(text.value) : text.value || null),
  };
  const form = input_schema ? schemaForm(input_schema, "Input", { value: input }) : free;
  const fault = h("div.slot");
  const onsubmit = attempt(fault, async () => {
    const { run } = await post("runs?stream=true", { flow: name, input: form.read() });
    location.hash = address("runs", run);
  });
  const buttons = h(
    "div.actions",
    {},
    h("button.primary", {}, icon("play"), "Run"),
    h("span.hint.keys", {}, "Ctrl + Enter"),
  );
  return h("form.body", { onsubmit }, form.element, fault, buttons);
}

/** @param {Trigger} trigger */
function trigger({ name, webhook, words, timezone, next }) {
  const what = webhook
    ? h("code", {}, `POST ${webhook}`)
    : [`${words} (${timezone})`, next && [" Next ", when(next), "."]];
  return h(
    "li",
    {},
    h("div.row", {}, icon(webhook ? "bolt" : "clock"), h("div", {}, h("strong", {}, name), h("p.hint", {}, what))),
  );
}

/** @param {RunLine} line */
const latest = ({ run, status, started }) =>
  h("li", {}, h("a.row.spread", { href: address("runs", run) }, badge(status), h("span.hint", {}, when(started))));
