// A text box for JSON and YAML: a transparent textarea over its coloured copy.

import { arrange, h } from "../dom.js";

const TOKENS =
  /(?<comment>(?<=^|\s)(?:#|\/\/ ).*)|(?<key>(?:"[^"]*"|(?<=^[\s-]*|[{,]\s*)[\w$./-]+)(?=\s*:(?:\s|$|["{[])))|(?<template>\{\{.*?\}\})|(?<literal>(?<=[:,[]\s*)(?:-?[\d.]+|true|false|null)(?=\s*(?:[,}\]]|$)))/g;
/** A longer line is not coloured. */
const LONGEST = 1000;

/** @param {(text: string) => void} changed */
export function codeBox(changed) {
  const copy = h("div.copy", { "aria-hidden": true });
  const oninput = () => {
    paint();
    changed(box.value);
  };
  const box = h("textarea", { "aria-label": "The flow's text", spellcheck: "false", autocapitalize: "off", oninput });
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing) return;
    const line = box.value.slice(0, box.selectionStart).split("\n").at(-1) ?? "";
    // `execCommand` is deprecated, but is the only way to insert text that the browser can undo.
    if (document.execCommand("insertText", false, `\n${line.match(/^\s*/)?.[0]}`)) event.preventDefault();
  });
  const paint = () => {
    const old = [...copy.children];
    const lines = box.value.split("\n");
    const line = (/** @type {string} */ text, /** @type {number} */ index) =>
      old[index]?.textContent === text ? old[index] : h("div", {}, coloured(text));
    arrange(copy, lines.map(line));
  };
  return {
    element: h("div.code", {}, copy, box),

    /** @param {string} text */
    set(text) {
      box.value = text;
      paint();
    },

    /** @param {Problem[]} problems */
    flag(problems) {
      for (const line of copy.querySelectorAll("[data-severity]")) line.removeAttribute("data-severity");
      for (const { place, severity } of problems)
        if (place) copy.children[place.line - 1]?.setAttribute("data-severity", severity);
    },

    /** @param {{ line: number, column: number }} place */
    goTo({ line, column }) {
      const offset = box.value.split("\n", line - 1).reduce((sum, text) => sum + text.length + 1, column - 1);
      box.focus({ preventScroll: true });
      box.setSelectionRange(offset, offset);
      copy.children[line - 1]?.scrollIntoView({ block: "center" });
    },
  };
}

/** @param {string} text @returns {Child} */
function coloured(text) {
  let end = 0;
  const parts = [...(text.length > LONGEST ? [] : text.matchAll(TOKENS))].map(({ 0: token, index, groups = {} }) => {
    const plain = text.slice(end, index);
    end = index + token.length;
    return [plain, h("span", { class: Object.keys(groups).find((kind) => groups[kind]) }, token)];
  });
  return [parts, text.slice(end)];
}
