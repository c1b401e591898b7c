// A form for a value, from its JSON Schema. The server validates, and fills in defaults.

import { h } from "./dom.js";
import { asText, isObject, words } from "./format.js";
import { labelled } from "./widgets.js";

/** @typedef {{ element: Child, read: () => Json }} Form `read` gives undefined for what was left empty. */

/** `schema` with what its `$ref` points to. @param {Json} schema @param {Json} root @returns {Fields} */
export function resolve(schema, root) {
  const path = typeof schema?.$ref === "string" ? schema.$ref.split("/").slice(1) : null;
  const target = path?.reduce((/** @type {Json} */ within, /** @type {string} */ key) => within?.[key], root);
  return { ...target, ...schema, $ref: undefined };
}

/**
 * Parses text as JSON, or else keeps it as text. Throws if it looks like a broken object or list.
 * @param {string} text @returns {Json}
 */
export function jsonOrText(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    if (/^\s*(\{(?!\{)|\[)/.test(text))
      throw new Error(`This is not valid JSON: ${/** @type {Error} */ (error).message}`);
    return text;
  }
}

/**
 * @param {Json} given @param {string} name
 * @param {{ root?: Json, required?: boolean, depth?: number, value?: Json }} place
 * @returns {Form}
 */
export function schemaForm(given, name, { root = given, required = false, depth = 0, value } = {}) {
  const schema = resolve(given, root);
  const title = schema.title ?? words(name);
  if (isObject(schema.properties) && Object.keys(schema.properties).length > 0 && depth < 3) {
    const parts = Object.entries(schema.properties).map(([key, property]) => {
      const needed = (required || depth === 0) && schema.required?.includes(key);
      return { key, ...schemaForm(property, key, { root, required: needed, depth: depth + 1, value: value?.[key] }) };
    });
    const elements = parts.map((part) => part.element);
    const read = () => {
      const entries = parts.map((part) => [part.key, part.read()]).filter(([, each]) => each !== undefined);
      return entries.length > 0 || required || depth === 0 ? Object.fromEntries(entries) : undefined;
    };
    return { element: depth === 0 ? elements : h("fieldset", {}, h("legend", {}, title), elements), read };
  }
  const { control, read, hint } = controlFor(schema, root, value ?? schema.default);
  const isNeeded = required && schema.default === undefined;
  control.required = isNeeded;
  const label = [title, !isNeeded && depth > 0 && h("span.optional", {}, " optional")];
  return {
    element: labelled(label, control, [schema.description, hint].filter(Boolean).join(" ")),
    read: () => (control.value === "" ? undefined : read(control.value)),
  };
}

/**
 * @param {Fields} schema @param {Json} root @param {Json} usual what it starts with
 * @returns {{ control: HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement, read: (text: string) => Json, hint?: string }}
 */
function controlFor(schema, root, usual) {
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  const type = types.length === 1 ? types[0] : null;
  /** @type {Json[] | undefined} */
  const choices = schema.enum ?? (type === "boolean" ? [true, false] : undefined);
  if (choices) {
    const shown = (/** @type {Json} */ choice) =>
      typeof choice === "boolean" ? (choice ? "Yes" : "No") : asText(choice);
    const options = choices.map((choice, index) =>
      h("option", { value: index, selected: choice === usual }, shown(choice)),
    );
    const control = h("select", {}, usual === undefined && h("option", { value: "" }, "Choose…"), options);
    return { control, read: (index) => choices[Number(index)] };
  }
  if (type === "number" || type === "integer") {
    const range = { min: schema.minimum, max: schema.maximum, step: type === "number" ? "any" : 1 };
    return { control: h("input", { type: "number", value: usual ?? "", ...range }), read: Number };
  }
  const placeholder = schema.examples?.length ? asText(schema.examples[0]) : null;
  if (type === "string") return { control: h("textarea", { value: usual ?? "", placeholder }), read: (text) => text };
  if (type === "array" && resolve(schema.items, root).type === "string") {
    const read = (/** @type {string} */ text) => text.split("\n").filter((line) => line.trim());
    return { control: h("textarea.tall", { value: usual?.join?.("\n") ?? "" }), read, hint: "One on each line." };
  }
  const control = h("textarea.tall.mono", { value: usual === undefined ? "" : asText(usual), placeholder });
  return { control, read: jsonOrText, hint: "JSON." };
}
