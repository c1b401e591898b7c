// Small components that several views share: badges, panels, buttons, error notices and labelled fields.

import { fill, h, icon } from "./dom.js";
import { asText, inert, relative, words } from "./format.js";

/** @type {Record<Status, import("./dom.js").Icon>} */
export const STATUS_ICONS = {
  running: "spin",
  waiting: "person",
  succeeded: "check",
  failed: "cross",
  interrupted: "alert",
  damaged: "alert",
  skipped: "minus",
  cancelled: "minus",
};

/** @param {Status} status */
export const badge = (status) => h("span.badge", { "data-status": status }, icon(STATUS_ICONS[status]), words(status));

/** @param {string} time */
export const when = (time) => h("time", { datetime: time, title: new Date(time).toLocaleString() }, relative(time));

/** @param {string} view @param {string} name */
export const address = (view, name) => `#/${view}/${encodeURIComponent(name)}`;

/** @param {Child} title @param {Child} [lead] @param {Child[]} actions */
export const pageHead = (title, lead, ...actions) =>
  h(
    "header.page-head",
    {},
    h("div", {}, h("h1", { tabindex: -1 }, title), lead && h("p.lead", {}, lead)),
    h("div.actions", {}, actions),
  );

/** @param {string} title @param {Child} content @param {Child} [action] */
export const panel = (title, content, action) =>
  h("section.panel", { "aria-label": title }, h("header", {}, h("h2", {}, title), action), content);

/** @param {import("./dom.js").Icon} picture @param {string} title @param {Child} text */
export const empty = (picture, title, text) => h("div.empty", {}, icon(picture), h("h2", {}, title), h("p", {}, text));

/**
 * An error notice. The lines after the first may quote a file, so they are shown preformatted.
 * @param {string} message
 */
export function failure(message) {
  const [first = "", ...rest] = inert(message).split("\n");
  const excerpt = rest.length > 0 && h("pre", { tabindex: 0 }, rest.join("\n"));
  return h("div.notice.bad", { role: "alert" }, icon("alert"), h("div", {}, prose(first), excerpt));
}

/** Text with `code` in backticks. @param {string} text */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));

/** @param {import("./dom.js").Icon} picture @param {string} label @param {(event: Event) => void} onclick */
export const iconButton = (picture, label, onclick) =>
  h("button.plain", { type: "button", "aria-label": label, title: label, onclick }, icon(picture));

/**
 * A copy button, or false where browsers give no clipboard: anywhere but localhost and HTTPS.
 * @param {() => string} text
 */
export function copyButton(text) {
  const button = iconButton("copy", "Copy", async () => {
    await navigator.clipboard.writeText(text());
    fill(button, icon("check"));
    setTimeout(() => fill(button, icon("copy")), 1200);
  });
  return isSecureContext && button;
}

/**
 * An event listener that runs `work`, ignores events while it is busy, and shows any error in `place`.
 * @param {Element} place @param {() => Promise<unknown>} work
 */
export function attempt(place, work) {
  let isBusy = false;
  return async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    fill(place);
    await work().catch((error) => fill(place, failure(error.message)));
    isBusy = false;
  };
}

/**
 * A segmented control: one choice among a few, as radio buttons.
 * @param {string} label @param {string[]} choices @param {(choice: string) => void} choose
 */
export function segments(label, choices, choose, chosen = choices[0]) {
  const option = (/** @type {string} */ choice) => {
    const input = { type: "radio", name: label, checked: choice === chosen, onchange: () => choose(choice) };
    return h("label", {}, h("input", input), words(choice));
  };
  return h("div.segments", { role: "radiogroup", "aria-label": label }, choices.map(option));
}

/** A list or an object with more entries, or nested deeper, is shown as raw JSON. */
const [MOST_ENTRIES, MOST_DEPTH] = [200, 3];

/** Renders any JSON value, with its strings as plain text and not quoted. @param {Json} value @returns {HTMLElement} */
export function showValue(value, depth = 0) {
  if (typeof value === "string" && value) return h("div.text", {}, inert(value));
  const entries = typeof value === "object" && value ? Object.entries(value) : [];
  if (entries.length === 0 || entries.length > MOST_ENTRIES || depth >= MOST_DEPTH) {
    return h("div.text.literal", {}, inert(asText(value) || '""'));
  }
  const row = (/** @type {[string, Json]} */ [key, each]) => [
    h("dt", {}, Array.isArray(value) ? Number(key) + 1 : inert(key)),
    h("dd", {}, showValue(each, depth + 1)),
  ];
  return h(Array.isArray(value) ? "dl.entries.list" : "dl.entries", {}, entries.map(row));
}

let fields = 0;

/**
 * A control with its label, and a hint under it.
 * @param {Child} label @param {HTMLElement} control @param {string} [hint]
 */
export function labelled(label, control, hint) {
  control.id = `field-${++fields}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const below = hint && h("p.hint", { id: `${control.id}-hint` }, prose(hint));
  return h("div.field", {}, h("label", { for: control.id }, label), control, below);
}
