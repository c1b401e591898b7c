// The sign-in view, which asks for the server's token.

import { get, setToken } from "../api.js";
import { h } from "../dom.js";
import { attempt, labelled } from "../widgets.js";

/** @param {() => void} enter */
export function signIn(enter) {
  const [token, fault] = [h("input", { type: "password", required: true, autofocus: true }), h("div.slot")];
  const onsubmit = attempt(fault, async () => {
    // The whole link may be pasted.
    setToken(token.value.trim().replace(/.*#token=/, ""));
    await get("rights").catch((error) => {
      throw error.status === 401 ? new Error("This is not the server's token.") : error;
    });
    enter();
  });
  const hint = "`nestflow serve` prints it in its link, unless it was given one in `NESTFLOW_TOKEN`.";
  const head = [h("img", { src: "page/icon.svg", alt: "" }), h("h1", {}, "Sign in to nestflow")];
  const form = h(
    "form.panel",
    { onsubmit },
    head,
    labelled("Token", token, hint),
    fault,
    h("button.primary", {}, "Sign in"),
  );
  return h("main.sign-in", {}, form);
}
