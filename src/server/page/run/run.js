// One run, live: on its diagram and on a timeline.

import { follow, get, post } from "../api.js";
import { diagram, nodePath } from "../diagram.js";
import { arrange, h, icon, slot } from "../dom.js";
import { asText, cost, count, duration, tokens } from "../format.js";
import { questionCard } from "../question.js";
import { address, attempt, badge, copyButton, failure, pageHead, panel, showValue, when } from "../widgets.js";
import { timeline } from "./timeline.js";
import { statusOf, Trace, workingTime } from "./trace.js";

const QUESTIONS_SHOWN = 20;

/** @param {Visit} visit */
export async function run({ name, signal }) {
  const id = encodeURIComponent(name);
  const drawn = await get(`runs/${id}/diagram`);
  const [trace, steps] = [new Trace(), timeline()];
  const picture = diagram(steps.open);
  picture.draw(drawn.diagram, "This run's flow cannot be drawn.");
  const [title, status, lead, actions] = [slot("span"), slot("span.slot"), slot("span"), slot()];
  const [totals, result, input, fault, asked] = [slot("span.totals"), slot(), slot(), h("div.slot"), h("div.slot")];
  status.element.role = "status";
  /** @type {Map<string, Element>} */
  let cards = new Map();

  /** @param {import("../dom.js").Icon} picture @param {string} label @param {string} path */
  const action = (picture, label, path) => {
    const onclick = attempt(fault, () => post(`runs/${id}/${path}`).then(wake));
    return h("button", { type: "button", onclick }, icon(picture), label);
  };
  const show = () => {
    const { heading, report, questions } = trace;
    if (!heading) return;
    const [lines, time, usage] = [trace.lines(), workingTime(trace.steps.values()), trace.usage()];
    // A run of the command line has its file's path in place of a name.
    const [now, isServed] = [report?.status ?? "running", !heading.flow.includes("/")];
    const page = address("flows", heading.flow);
    title.show(null, () => (isServed ? h("a", { href: page }, heading.flow) : heading.flow));
    status.show(now, () => badge(now));
    lead.show(null, () => ["Started ", when(heading.started), " ", h("span.id", {}, name)]);
    actions.show(now, () => [
      ["running", "waiting"].includes(now) && action("cross", "Cancel", "cancel"),
      ["failed", "interrupted"].includes(now) && action("play", "Resume", "resume?stream=true"),
      ["failed", "succeeded"].includes(now) &&
        isServed &&
        h("a.button", { href: `${page}?like=${id}` }, icon("undo"), "Run again"),
    ]);
    const spent =
      usage.calls > 0 ? [count(usage.calls, "call"), count(tokens(usage), "token"), cost(usage.cost_usd)] : [];
    const figures = [duration(time.total), ...spent];
    totals.show(figures, () => figures.map((figure) => h("span", {}, figure)));
    result.show([now, report?.error], () => [
      report?.error && failure(report.error),
      now === "succeeded" && value("Result", report?.output),
    ]);
    input.show(null, () => heading.input !== null && value("Input", heading.input));

    const card = (/** @type {Question} */ question) =>
      cards.get(question.id) ?? questionCard(id, question, null).element;
    cards = new Map(questions.slice(0, QUESTIONS_SHOWN).map((question) => [question.id, card(question)]));
    arrange(asked, [...cards.values()]);
    steps.show(lines, time);

    // A node that ran several times shows as the last of them, unless any still runs or waits.
    const statuses = new Map();
    for (const { step } of lines) {
      const path = nodePath(step.path);
      if (!["running", "waiting"].includes(statuses.get(path))) statuses.set(path, statusOf(step));
    }
    picture.mark(statuses);
  };

  let hasNews = false;
  const { promise: begun, resolve, reject } = Promise.withResolvers();
  const wake = follow(id, signal, (event, data) => {
    trace.hear(event, data);
    hasNews = true;
    if (event === "run") setTimeout(resolve, 30);
    if (event === "lost") reject(data);
  });
  // The pause is at least four times the last draw, so that drawing a long run takes at most a fifth of the time.
  const keepShowing = () => {
    const start = performance.now();
    if (hasNews || !trace.report) show();
    hasNews = false;
    if (!signal.aborted) setTimeout(keepShowing, Math.max(80, 4 * (performance.now() - start)));
  };
  addEventListener("answered", wake, { signal });
  await begun;
  keepShowing();

  const side = [fault, asked, result.element, panel("Timeline", steps.element, totals.element), input.element];
  return [
    pageHead([title.element, status.element], lead.element, actions.element),
    h("div.split", {}, h("div.stack", {}, side), picture.element),
  ];
}

/** @param {string} title @param {Json} shown */
const value = (title, shown) =>
  panel(
    title,
    h("div.body.value", { tabindex: 0 }, showValue(shown)),
    copyButton(() => asText(shown)),
  );
