// The view that lists runs a page at a time, with a filter by status.

import { get, poll } from "../api.js";
import { h, slot } from "../dom.js";
import { cost, count, relative, tokens } from "../format.js";
import { address, badge, empty, pageHead, segments, when } from "../widgets.js";

/** @param {Visit} visit */
export async function runs({ query, signal }) {
  const [total, table] = [slot("span"), slot()];
  const load = async () => {
    const asked = String(query);
    /** @type {{ runs: RunLine[], total: number, next: string | null }} */
    const page = await get(`runs?${asked}`);
    if (asked !== String(query)) return;
    total.show(page.total, () => [count(page.total, "run"), query.has("flow") && ` of ${query.get("flow")}`]);
    table.show([page.runs, page.runs.map((run) => relative(run.started)), asked], () => {
      if (page.total === 0)
        return empty("runs", "No runs here", "Runs of this server and of the command line are listed here.");
      const link = (/** @type {string} */ label, /** @type {string} */ after) =>
        h(
          "a.button",
          { href: `#/runs?${new URLSearchParams({ ...Object.fromEntries(query), after })}`.replace(/&?after=$/, "") },
          label,
        );
      const head = ["Flow", "Status", "Started", "Calls", "Tokens", "Cost"].map((name) => h("th", {}, name));
      return [
        h(
          "div.panel",
          {},
          h("table.history", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, page.runs.map(row))),
        ),
        h("div.actions.pages", {}, query.has("after") && link("Latest", ""), page.next && link("Older", page.next)),
      ];
    });
  };
  const choose = (/** @type {string} */ status) => {
    query.delete("after");
    status === "all" ? query.delete("status") : query.set("status", status);
    history.replaceState(null, "", `#/runs?${query}`);
    load();
  };
  await load();
  poll(signal, load);
  const filter = segments(
    "Status",
    ["all", "running", "waiting", "succeeded", "failed"],
    choose,
    query.get("status") ?? "all",
  );
  return [pageHead("Runs", total.element, filter), table.element];
}

/** @param {RunLine} line */
function row({ run, flow, status, started, usage }) {
  const figures = usage?.calls ? [usage.calls, tokens(usage).toLocaleString(), cost(usage.cost_usd)] : ["–", "–", "–"];
  const name = h("a", { href: address("runs", run) }, h("strong", {}, flow), h("span.id", {}, run));
  return h(
    "tr",
    {},
    [name, badge(status), when(started), ...figures].map((cell) => h("td", {}, cell)),
  );
}
