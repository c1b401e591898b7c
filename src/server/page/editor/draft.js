// Keeps unsaved drafts in session storage, so that they survive a reload or a change of view, and opens local files.

import { fill, h, icon } from "../dom.js";
import { failure } from "../widgets.js";

/** @typedef {{ file: string, text: string, version: string | null }} Draft */

/** @param {string} name empty for a new flow @returns {Draft | null} */
export const kept = (name) => JSON.parse(sessionStorage.getItem(`draft ${name}`) ?? "null");

/** @param {string} name @param {Draft | null} draft */
export function keep(name, draft) {
  if (draft) sessionStorage.setItem(`draft ${name}`, JSON.stringify(draft));
  else sessionStorage.removeItem(`draft ${name}`);
}

/** Opens a file of the user's machine as a new flow. */
export function openButton() {
  const open = async () => {
    const file = input.files?.[0];
    if (!file) return;
    try {
      const name = file.name.replace(/[^\p{L}\p{N} _.()-]/gu, "-").replace(/\.\w+$/, (ending) => ending.toLowerCase());
      keep("", { file: name, text: await read(file), version: null });
      location.hash = "#/edit";
    } catch (error) {
      fill(fault, failure(`${file.name} cannot be opened: ${/** @type {Error} */ (error).message}`));
    }
  };
  const [input, fault] = [
    h("input.unseen", { type: "file", accept: ".json,.jsonc,.yaml,.yml", onchange: open }),
    h("div.slot"),
  ];
  return [fault, h("label.button", {}, input, icon("upload"), "Open a file")];
}

/** Decodes a file as the command line does: UTF-8, or UTF-16 with a byte-order mark. @param {File} file */
async function read(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { 255: "utf-16le", 254: "utf-16be" }[bytes[0]] ?? "utf-8";
  return new TextDecoder(encoding, { fatal: true }).decode(bytes);
}
