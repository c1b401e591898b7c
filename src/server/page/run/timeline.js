// A run's timeline: a row for each step, with a bar for its time. A row expands to show what the step sent and got.

import { nodePath } from "../diagram.js";
import { arrange, fill, h, icon, slot } from "../dom.js";
import { cost, count, duration, gist, inert, tokens } from "../format.js";
import { STATUS_ICONS } from "../widgets.js";
import { exchanges } from "./exchanges.js";
import { spansOf, statusOf } from "./trace.js";

/** @typedef {import("./trace.js").Line} Line */
/** @typedef {ReturnType<typeof import("./trace.js").workingTime>} Time */

const ROWS_AT_A_TIME = 200;

export function timeline() {
  /** @type {Map<string, ReturnType<typeof row>>} */
  const rows = new Map();
  /** @type {{ lines: Line[], time: Time } | undefined} */
  let latest;
  let most = ROWS_AT_A_TIME;
  const showUpTo = (/** @type {number} */ number) => {
    most = Math.max(most, number);
    if (latest) show(latest.lines, latest.time);
  };
  const list = h("div.timeline");
  const more = h("button.more", { type: "button", onclick: () => showUpTo(most + ROWS_AT_A_TIME) });

  /** @param {Line[]} lines @param {Time} time */
  const show = (lines, time) => {
    latest = { lines, time };
    const elements = lines.slice(0, most).map((line) => {
      const known = rows.get(line.step.path) ?? row();
      rows.set(line.step.path, known);
      known.show(line, time);
      return known.element;
    });
    fill(more, `Show more of the ${count(lines.length, "step")}`);
    arrange(list, lines.length > most ? [...elements, more] : elements);
  };

  /** Opens the last step of the node at `path`. @param {string} path */
  const open = (path) => {
    const index = latest?.lines.findLastIndex((line) => nodePath(line.step.path) === path) ?? -1;
    if (index < 0) return;
    showUpTo(index + 1);
    const wanted = rows.get(latest?.lines[index]?.step.path ?? "");
    for (const each of rows.values()) each.element.open = each === wanted;
    wanted?.element.querySelector("summary")?.focus();
  };
  return { element: list, show, open };
}

function row() {
  const [title, figures, track, body] = [
    slot("span.title"),
    slot("span.figures"),
    h("span.track"),
    slot("div.exchanges"),
  ];
  const [preview, writing] = [slot("span.preview"), h("div.text.writing")];
  const summary = h("summary", {}, title.element, track, figures.element, preview.element);
  const element = h("details.step", { ontoggle: () => showBody() }, summary, body.element, writing);
  let showBody = () => {};

  /** @param {Line} line @param {Time} time */
  const show = ({ step, depth, place, effects }, time) => {
    const [status, spans] = [statusOf(step), spansOf(step)];
    element.dataset.status = status;
    element.style.setProperty("--depth", String(Math.min(depth, 8)));
    title.show([status, place], () => [
      h("span.dot", { role: "img", "aria-label": status }, icon(STATUS_ICONS[status])),
      h("strong", {}, step.name ?? step.agent),
      h("span.hint", {}, [step.name && step.agent, place].filter(Boolean).join(" · ")),
    ]);
    const share = (/** @type {number} */ ms) => (100 * time.at(ms)) / (time.total || 1);
    fill(
      track,
      spans.map(([start, end]) => h("i", { style: `left: ${share(start)}%; width: ${share(end) - share(start)}%` })),
    );
    const took =
      spans.length > 0 && status !== "skipped" && duration(spans.reduce((sum, [start, end]) => sum + end - start, 0));
    const { usage } = step;
    const spent = usage && (usage.cost_usd === null ? `${tokens(usage).toLocaleString()} tok` : cost(usage.cost_usd));
    figures.show([took, spent], () => [h("span", {}, took), h("span", {}, spent)]);

    const isLeaf = effects.length > 0 || step.agent === "value";
    const results =
      isLeaf && step.since === null && typeof step.outcome === "object" ? Object.values(step.outcome) : [];
    preview.show([status, step.text.length], () => inert(step.text.slice(-90) || results.map(gist).join("")));
    showBody = () => {
      if (!element.open) return;
      const progress = effects.map((effect) => "outcome" in effect);
      body.show([status, progress], () => exchanges(step, effects));
      fill(writing, inert(step.text));
    };
    showBody();
  };
  return { element, show };
}
