// The editor view: a flow is edited in forms or as text, beside its diagram and the checker's messages.

import { get, post } from "../api.js";
import { diagram } from "../diagram.js";
import { fill, h, icon } from "../dom.js";
import { count } from "../format.js";
import { address, attempt, failure, iconButton, pageHead, prose, segments } from "../widgets.js";
import { codeBox } from "./code.js";
import { keep, kept } from "./draft.js";
import { forms } from "./forms.js";

const STARTER = `flow:
  agent: sequence
  input:
    - agent: llm
      input: Write a short poem about {{ input }}
`;

/** @param {Visit} visit */
export async function editor({ name, signal }) {
  /** @type {[import("./draft.js").Draft, Json]} */
  const [saved, schema] = await Promise.all([
    name ? get(`flows/${encodeURIComponent(name)}/source`) : { file: "new-flow.yaml", text: STARTER, version: null },
    get("schema.json"),
  ]);
  const draft = kept(name) ?? { ...saved };
  /** @type {Fields | null} What the forms hold, while the text has not caught up with it. */
  let document = null;
  /** @type {Fields | null} The document that the text last parsed to. */
  let readable = null;
  /** @type {Json[]} */
  const undoable = [];
  let [edits, timer, view] = [0, 0, "forms"];

  const edited = (/** @type {Fields | null} */ latest) => {
    [document, edits] = [latest, edits + 1];
    clearTimeout(timer);
    timer = window.setTimeout(check, 200);
  };
  const code = codeBox((text) => {
    draft.text = text;
    edited(null);
  });
  const form = forms(schema, edited, () => {
    undoable.push(document ? { document: structuredClone(document) } : { text: draft.text });
    undo.disabled = false;
  });
  const picture = diagram((path) => view === "forms" && form.focus(path));
  const [problems, note, state, fault, pane] = [
    h("div.problems"),
    h("div.slot"),
    h("span"),
    h("div.slot"),
    h("div.slot"),
  ];

  /**
   * Has the server check the draft, and shows the result. Gives nothing if that fails or a later edit overtakes it.
   * @returns {Promise<Checked | undefined>}
   */
  const check = async () => {
    clearTimeout(timer);
    const asked = edits;
    /** @type {Checked | undefined} */
    const checked = await post("drafts/check", {
      file: draft.file,
      ...(document ? { document } : { text: draft.text }),
    }).catch((error) => fill(problems, failure(error.message)));
    if (asked !== edits) return;
    if (checked && document) code.set(checked.text);
    if (checked) [draft.text, document, readable] = [checked.text, null, checked.document];
    const isChanged = draft.text !== saved.text;
    keep(name, isChanged ? draft : null);
    fill(
      state,
      isChanged
        ? ["Not saved · ", h("button.link", { type: "button", onclick: discard }, "Discard")]
        : name
          ? "Saved"
          : "Not saved",
    );
    if (!checked) return;
    code.flag(checked.problems.filter((problem) => problem.place?.file === draft.file));
    fill(problems, report(checked.problems, draft.file, goTo));
    // While the text cannot be read, the last picture stays.
    const isStale = checked.document === null && picture.element.querySelector(".node") !== null;
    if (!isStale) picture.draw(checked.diagram, "This flow cannot be drawn.");
    picture.element.classList.toggle("stale", isStale);
    fill(note, view === "forms" && notice(checked));
    return checked;
  };
  const show = async (next = view) => {
    view = next;
    const checked = await check();
    if (checked) form.load(checked);
    fill(pane, view === "forms" ? form.element : code.element);
  };
  /** @param {{ text?: string, document?: Fields }} earlier */
  const restore = (earlier) => {
    draft.text = earlier.text ?? draft.text;
    code.set(draft.text);
    edited(earlier.document ?? null);
    undo.disabled = undoable.length === 0;
    return show();
  };
  const discard = () => {
    undoable.push({ text: draft.text });
    draft.version = saved.version;
    restore(saved);
  };
  const goTo = async (/** @type {{ line: number, column: number }} */ place) => {
    views.querySelectorAll("input")[1].checked = true;
    await show("text");
    code.goTo(place);
  };
  const save = (/** @type {string} */ next) =>
    attempt(fault, async () => {
      /** @type {HTMLInputElement | null} */
      const unread = form.element.querySelector("textarea:invalid, input:invalid");
      if (view === "forms" && unread) return unread.reportValidity();
      await check();
      const stored = await post("drafts/save", { ...draft, ...(document && { document, text: undefined }) });
      Object.assign(saved, Object.assign(draft, { version: stored.version }));
      await check();
      location.hash = address(next, stored.name);
    });

  const rename = () => {
    const wasYaml = draft.file.endsWith("ml");
    draft.file = /\.(jsonc?|ya?ml)$/.test(file.value) ? file.value : `${file.value}.${draft.file.split(".").at(-1)}`;
    edited(document ?? (wasYaml === draft.file.endsWith("ml") ? null : readable));
  };
  const file = h("input.file", { value: draft.file, "aria-label": "File name", spellcheck: "false", oninput: rename });
  const views = segments("View", ["forms", "text"], show);
  const undo = Object.assign(
    iconButton("undo", "Undo", () => restore(undoable.pop())),
    { disabled: true },
  );
  const saveHere = save("edit");
  addEventListener("keydown", (event) => event.key === "s" && (event.ctrlKey || event.metaKey) && saveHere(event), {
    signal,
  });
  await restore(draft);

  const buttons = [
    h("button", { type: "button", onclick: saveHere, title: "Ctrl + S" }, "Save"),
    h("button.primary", { type: "button", onclick: save("flows") }, icon("play"), "Save and run"),
  ];
  const sides = [h("div.stack", {}, fault, note, pane), h("div.preview-side", {}, picture.element, problems)];
  return [
    pageHead(name || "New flow", [name ? [draft.file, " · "] : file, state], undo, views, buttons),
    h("div.split", {}, sides),
  ];
}

/**
 * A warning of what an edit in the forms would lose: the simpliflow format, or the comments.
 * @param {Checked} checked
 */
function notice({ is_simpliflow, text }) {
  const message = is_simpliflow
    ? "This is a simpliflow file, and runs as it is. A change in the forms turns it into nestflow's own format."
    : /(^|\s)(#|\/\/) |\/\*\s/.test(text) && "A change in the forms writes the text anew, without its comments.";
  return message && h("p.notice", {}, icon("edit"), message);
}

/** @param {Problem[]} problems @param {string} file @param {(place: { line: number, column: number }) => void} goTo */
function report(problems, file, goTo) {
  const errors = problems.filter((problem) => problem.severity === "error").length;
  const parts = [
    errors > 0 && count(errors, "mistake"),
    problems.length > errors && count(problems.length - errors, "warning"),
  ];
  const severity = errors > 0 ? "error" : problems.length > 0 ? "warning" : "none";
  const verdict = [icon(problems.length > 0 ? "alert" : "check"), parts.filter(Boolean).join(", ") || "No mistakes"];
  const line = (/** @type {Problem} */ { severity, message, help, place }) => {
    const where =
      place &&
      (place.file === file
        ? h("button.link", { type: "button", onclick: () => goTo(place) }, `Line ${place.line}`)
        : `${place.file}:${place.line}`);
    return h(
      "li",
      { "data-severity": severity },
      h("div", {}, prose(message), help && h("p.hint", {}, prose(help))),
      where,
    );
  };
  return [
    h("p.verdict", { role: "status", "data-severity": severity }, verdict),
    problems.length > 0 && h("ul", { tabindex: 0 }, problems.map(line)),
  ];
}
