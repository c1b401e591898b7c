// The page's entry point: the navigation bar, and the router that picks a view from the address.

import { adoptToken, get, poll, Refusal, setToken } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { editor } from "./editor/editor.js";
import { run } from "./run/run.js";
import { flow } from "./views/flow.js";
import { flows } from "./views/flows.js";
import { inbox } from "./views/inbox.js";
import { runs } from "./views/runs.js";
import { signIn } from "./views/sign-in.js";
import { failure, pageHead } from "./widgets.js";

/** By an address's first part: the navigation section, the view, and the view when a name follows. */
const ROUTES = new Map(
  /** @type {[string, [string, ...((visit: Visit) => Promise<Child>)[]]][]} */ ([
    ["flows", ["flows", flows, flow]],
    ["edit", ["flows", editor, editor]],
    ["runs", ["runs", runs, run]],
    ["inbox", ["inbox", inbox, inbox]],
  ]),
);

const waiting = h("span.count");
const links = [
  h("a", { href: "#/flows" }, icon("flows"), "Flows"),
  h("a", { href: "#/runs" }, icon("runs"), "Runs"),
  h("a", { href: "#/inbox" }, icon("inbox"), "Inbox", waiting),
];
const brand = h("a.brand", { href: "#/flows" }, h("img", { src: "page/icon.svg", alt: "" }), "nestflow");
const offline = h("span.offline", { role: "status" });
const signOut = () => {
  setToken("");
  show();
};
const leave = h(
  "button.plain",
  { type: "button", "aria-label": "Sign out", title: "Sign out", onclick: signOut },
  icon("leave"),
);
const bar = h("header.bar", {}, brand, h("nav", {}, links), offline, leave);
const main = h("main");
let visit = new AbortController();

async function show() {
  adoptToken();
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const [path = "", query] = location.hash.slice(2).split("?");
  const [first = "", name = ""] = path.split("/");
  const [section, ...views] = ROUTES.get(first) ?? ["flows", flows, flows];
  /** @type {Child} */
  let content;
  main.ariaBusy = "true";
  try {
    const { may_edit: mayEdit } = await get("rights");
    content = await views[name ? 1 : 0]({
      name: decodeURIComponent(name),
      query: new URLSearchParams(query),
      signal,
      mayEdit,
    });
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) {
      visit.abort();
      return fill(document.body, signIn(show));
    }
    content = [pageHead("This cannot be shown"), failure(/** @type {Error} */ (error).message)];
  }
  if (signal.aborted) return;
  if (!main.isConnected) fill(document.body, bar, main);
  for (const link of links) link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  fill(main, content);
  main.ariaBusy = "false";
  scrollTo(0, 0);
  main.querySelector("h1")?.focus();
  countQuestions().catch(() => {});
  poll(signal, countQuestions);
}

async function countQuestions() {
  const { total } = await get("questions?limit=1").catch((error) => {
    fill(offline, error.status === 401 ? "The token has changed" : "Reconnecting…");
    throw error;
  });
  fill(offline);
  fill(waiting, total > 0 && total.toLocaleString());
  document.title = `${total > 0 ? `(${total}) ` : ""}${main.querySelector("h1")?.firstChild?.textContent} · nestflow`;
}

addEventListener("hashchange", show);
addEventListener("answered", () => countQuestions().catch(() => {}));
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  document.activeElement?.closest("form")?.requestSubmit();
});
show();
