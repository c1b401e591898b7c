// Controls that edit a flow's document in place. They are built from its JSON Schema, so a new field needs no code.

import { fill, h, icon } from "../dom.js";
import { jsonOrText, resolve } from "../form.js";
import { asText, isObject, words } from "../format.js";
import { iconButton, labelled } from "../widgets.js";

/**
 * @typedef {object} Desk the state and callbacks that all of the editor's forms share
 * @property {Json} schema the JSON Schema of flow files
 * @property {Fields} document
 * @property {string[]} builtins
 * @property {() => void} changed is called after each edit of a value
 * @property {(change: () => void, focus?: string) => void} restructure redraws, and focuses the part at a path
 * @property {(owner: Fields, key: string, path: string) => Child} [node] draws a field that holds a node
 * @property {WeakMap<object, Set<string>>} opened the fields that are shown though they are empty
 */

/**
 * A schema's alternatives, one for each type that it allows other than null.
 * @param {Json} given @param {Json} root @returns {Fields[]}
 */
function shapes(given, root) {
  const schema = resolve(given, root);
  const choices = schema.anyOf ?? schema.oneOf ?? schema.allOf;
  if (choices) return choices.flatMap((/** @type {Json} */ choice) => shapes(choice, root));
  return [schema.type ?? "any"].flat().flatMap((type) => (type === "null" ? [] : [{ ...schema, type }]));
}

/**
 * The fields of `owner` that are `usual` or set, and a menu of the others.
 * @param {Desk} desk @param {Fields} owner @param {Fields} properties
 * @param {{ path: string, usual: string[], hidden?: string[], labels?: Record<string, string> }} place
 * @returns {{ fields: Child, menu: Child }}
 */
export function record(desk, owner, properties, { path, usual, hidden = [], labels = {} }) {
  const opened = desk.opened.get(owner) ?? new Set();
  desk.opened.set(owner, opened);
  const shown = [...new Set([...usual, ...Object.keys(owner), ...opened])].filter((key) => !hidden.includes(key));
  const fields = shown.map((key) => {
    const remove = () =>
      desk.restructure(() => {
        opened.delete(key);
        delete owner[key];
      }, path);
    const label = labels[key] ?? words(key);
    const control = field(desk, owner, key, properties[key], `${path}/${key}`, label);
    return h(
      "div.setting",
      { "data-path": `${path}/${key}` },
      control,
      !usual.includes(key) && iconButton("cross", `Remove ${label}`, remove),
    );
  });
  const others = Object.keys(properties).filter((key) => ![...shown, ...hidden].includes(key));
  const add = (/** @type {string} */ key) =>
    desk.restructure(() => {
      opened.add(key);
      if (shapes(properties[key], desk.schema).every((shape) => shape.type === "boolean")) owner[key] = true;
    }, `${path}/${key}`);
  return {
    fields,
    menu: others.length > 0 && menu("Add a setting", () => [["", others.map((key) => [key, words(key)])]], add),
  };
}

/**
 * A button that opens a list of choices.
 * @param {string} label @param {() => [string, string[][]][]} groups titles, and values with their labels and hints
 * @param {(value: string) => void} choose
 */
export function menu(label, groups, choose, look = "button.quiet") {
  const list = h("div.menu", { popover: "auto" });
  const item = (/** @type {string[]} */ [value, text, hint]) =>
    h(
      "button",
      { type: "button", onclick: () => choose(value) },
      h("strong", {}, text),
      hint && h("span.hint", {}, hint),
    );
  const group = (/** @type {[string, string[][]]} */ [title, items]) => [
    title && items.length > 0 && h("p", {}, title),
    items.map(item),
  ];
  list.addEventListener("beforetoggle", (event) => event.newState === "open" && fill(list, groups().map(group)));
  list.addEventListener("keydown", (event) => {
    const [items, step] = [[...list.querySelectorAll("button")], { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (!step) return;
    event.preventDefault();
    items.at((items.indexOf(/** @type {Json} */ (event.target)) + step) % items.length)?.focus();
  });
  list.addEventListener("toggle", () => list.matches(":popover-open") && list.querySelector("button")?.focus());
  const content = look === "button.quiet" ? [icon("plus"), h("span", {}, label)] : [label, icon("down")];
  const button = Object.assign(h(/** @type {"button"} */ (look), { type: "button", "aria-label": label }, content), {
    popoverTargetElement: list,
  });
  return h("span.slot", {}, button, list);
}

/** @param {Desk} desk @param {Fields} owner @param {string} key @param {Json} schema @param {string} path
 * @param {string} label @returns {Child} */
function field(desk, owner, key, schema, path, label) {
  const [all, hint] = [shapes(schema, desk.schema), schema?.description];
  const [shape = {}] = all;
  const types = all.map(({ type }) => type).join(" ");
  if (shape.if) return h("div.field", {}, h("span.label", {}, label), desk.node?.(owner, key, path));
  if (types === "object" && shape.properties && (isObject(owner[key]) || owner[key] == null)) {
    const inner = owner[key] ?? {};
    const changed = () => set(desk, owner, key, Object.keys(inner).length > 0 ? inner : undefined);
    const { fields } = record({ ...desk, changed }, inner, shape.properties, {
      path,
      usual: Object.keys(shape.properties),
    });
    return h("fieldset.inline", {}, h("legend", {}, label), fields);
  }
  if (types === "object" && resolve(shape.additionalProperties, desk.schema).properties) {
    return h("div.field", {}, h("span.label", {}, label), table(desk, owner, key, shape, path));
  }
  if (types === "boolean") {
    const box = h("input", {
      type: "checkbox",
      checked: owner[key] === true,
      onchange: () => set(desk, owner, key, box.checked),
    });
    return labelled(label, box, hint);
  }

  const constants = all.flatMap((each) => each.enum ?? each.const ?? []);
  const isList = /^(string )?array$/.test(types) && all.at(-1)?.items?.type === "string";
  const control =
    constants.length > 0
      ? h(
          "select",
          {},
          ["", ...constants].map((value) => h("option", { value }, value)),
        )
      : h(types === "string" ? "textarea" : "textarea.mono", { spellcheck: String(types === "string") });
  /** @type {(text: string) => Json} */
  const read = isList ? (text) => text.split("\n").filter(Boolean) : /^(string ?)+$/.test(types) ? String : jsonOrText;
  control.value = owner[key] == null ? "" : isList ? [owner[key]].flat().join("\n") : written(owner[key], read);
  control.addEventListener("input", () => {
    try {
      set(desk, owner, key, control.value === "" ? undefined : read(control.value));
      control.setCustomValidity("");
    } catch (error) {
      control.setCustomValidity(/** @type {Error} */ (error).message);
    }
  });
  return labelled(label, control, isList ? `${hint ?? ""} One on each line.` : hint);
}

/**
 * The text to show for `value`, such that `read` parses it back to `value`.
 * @param {Json} value @param {(text: string) => Json} read
 */
function written(value, read) {
  try {
    if (read(asText(value)) === value) return asText(value);
  } catch {}
  const spread = JSON.stringify(value, null, 2);
  return spread.length < 90 ? spread.replace(/\n */g, " ") : spread;
}

/** @param {Desk} desk @param {Fields} owner @param {string} key @param {Json} value */
export function set(desk, owner, key, value) {
  if (value === undefined) delete owner[key];
  else owner[key] = value;
  desk.changed();
}

/** The fields that a new definition shows, by its table. @type {Record<string, string[]>} */
const USUAL = {
  agents: ["system"],
  functions: ["command"],
  mcp: ["command"],
  triggers: ["cron"],
  providers: ["base_url"],
};

/**
 * The form for a table of named definitions, such as `agents`: one card for each.
 * @param {Desk} desk @param {Fields} owner @param {string} key @param {Json} schema @param {string} path
 */
export function table(desk, owner, key, schema, path) {
  const { properties } = resolve(schema.additionalProperties, desk.schema);
  const noun = key.replace(/s$/, "");
  const entries = Object.entries(isObject(owner[key]) ? owner[key] : {});
  const store = () => set(desk, owner, key, entries.length > 0 ? Object.fromEntries(entries) : undefined);
  const card = (/** @type {[string, Json]} */ entry, /** @type {number} */ index) => {
    const rename = () => {
      const isTaken = entries.some((other) => other !== entry && other[0] === name.value);
      name.setCustomValidity(isTaken ? "Another has this name." : "");
      if (isTaken) return;
      entry[0] = name.value;
      store();
    };
    const remove = () =>
      desk.restructure(() => {
        entries.splice(index, 1);
        store();
      }, path);
    const name = h("input.name", {
      value: entry[0],
      "aria-label": `Name of the ${noun}`,
      required: true,
      oninput: rename,
    });
    if (!isObject(entry[1])) entry[1] = {};
    const usual = Object.keys(entry[1]).length > 0 ? [] : (USUAL[key] ?? []);
    const { fields, menu } = record(desk, entry[1], properties, { path: `${path}/${index}`, usual });
    const head = h("header", {}, name, iconButton("cross", `Remove this ${noun}`, remove));
    return h("div.block", { "data-path": `${path}/${index}`, "data-family": key }, head, fields, h("footer", {}, menu));
  };
  const add = () =>
    desk.restructure(() => {
      let number = entries.length + 1;
      while (entries.some(([name]) => name === `${noun}${number}`)) number++;
      entries.push([`${noun}${number}`, {}]);
      store();
    }, `${path}/${entries.length}`);
  return h(
    "div.blocks",
    {},
    entries.map(card),
    h(
      "button.quiet",
      { type: "button", onclick: add },
      icon("plus"),
      `Add ${/^[aeiou]/.test(noun) ? "an" : "a"} ${noun}`,
    ),
  );
}
