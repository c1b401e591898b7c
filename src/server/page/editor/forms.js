// The editor's forms view: panels for a flow's steps, agents, functions, triggers and settings.

import { fill, h } from "../dom.js";
import { isObject, words } from "../format.js";
import { empty, panel } from "../widgets.js";
import { record, table } from "./fields.js";
import { single } from "./nodes.js";

const TABLES = ["agents", "functions", "triggers"];

/** @param {Json} schema the language's @param {(document: Fields) => void} changed @param {() => void} remember is told before a change of structure */
export function forms(schema, changed, remember) {
  const element = h("div.stack.forms");
  const { properties } = schema.definitions.Node.else;
  /** @type {import("./fields.js").Desk} */
  const desk = {
    schema,
    document: {},
    builtins: [],
    opened: new WeakMap(),
    changed: () => changed(desk.document),
    node: (owner, key, path) => single(desk, owner, key, path),
    restructure(change, path) {
      remember();
      change();
      desk.changed();
      draw();
      if (path) focus(path);
    },
  };
  const draw = () => {
    const { document } = desk;
    const about = record(desk, document, properties, {
      path: "",
      usual: ["description", "model"],
      hidden: ["flow", "$schema", ...TABLES],
    });
    const part = (/** @type {string} */ title, /** @type {string} */ path, /** @type {Child} */ content) =>
      panel(title, h("div.body", { "data-path": path }, content));
    fill(
      element,
      part("Steps", "/flow", single(desk, document, "flow", "/flow")),
      TABLES.map((key) => part(words(key), `/${key}`, table(desk, document, key, properties[key], `/${key}`))),
      panel("Settings", h("div.body", {}, about.fields), about.menu),
    );
  };
  /** Focuses the form at `path`, or else the nearest one that encloses it. @param {string} path */
  const focus = (path) => {
    const parts = [...element.querySelectorAll("[data-path]")];
    const part = parts.findLast((each) => each.getAttribute("data-path") === path);
    const own =
      part?.querySelector(":scope > .setting textarea") ?? part?.querySelector("textarea, select, input, button");
    if (own instanceof HTMLElement) own.focus();
    else if (path) focus(path.slice(0, path.lastIndexOf("/")));
  };
  return {
    element,
    focus,

    /** @param {Checked} checked */
    load({ document, builtins }) {
      if (!isObject(document))
        return fill(element, empty("alert", "The text cannot be read", "Fix it under Text, and the forms come back."));
      Object.assign(desk, { builtins, document: "agent" in document ? { flow: document } : document });
      draw();
    },
  };
}
