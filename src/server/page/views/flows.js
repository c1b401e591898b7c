// The view that lists the served flows as cards, with a search box.

import { get } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { openButton } from "../editor/draft.js";
import { count } from "../format.js";
import { address, empty, pageHead, prose } from "../widgets.js";

/** @param {Visit} visit */
export async function flows({ mayEdit }) {
  /** @type {Flow[]} */
  const all = (await get("flows")).flows;
  const cards = h("ul.cards");
  const show = (text = "") => {
    const found = all.filter((flow) =>
      `${flow.name} ${flow.description ?? ""}`.toLowerCase().includes(text.toLowerCase()),
    );
    fill(cards, found.length > 0 ? found.map(card) : h("li.hint", {}, "No flow matches."));
  };
  show();
  const search = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search flows",
    oninput: () => show(search.value),
  });
  const editing = mayEdit && [openButton(), h("a.button.primary", { href: "#/edit" }, icon("plus"), "New flow")];
  const advice = mayEdit
    ? "Build one here, or open a nestflow or simpliflow file."
    : "Put a flow file in the served folder, or start `nestflow serve --edit` to build one here.";
  return [
    pageHead("Flows", `${count(all.length, "flow")} in this folder`, all.length > 6 && search, editing),
    all.length > 0 ? cards : empty("flows", "No flows yet", prose(advice)),
  ];
}

/** @param {Flow} flow */
function card({ name, description, input_schema, triggers, error }) {
  const chips = [
    error && h("span.chip.bad", {}, icon("alert"), "Has a mistake"),
    triggers.map((trigger) => h("span.chip.trigger", {}, icon(trigger.cron ? "clock" : "bolt"), trigger.name)),
    Object.keys(input_schema?.properties ?? {})
      .slice(0, 4)
      .map((key) => h("span.chip.mono", {}, key)),
  ];
  const hue = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 7);
  const head = h("header", {}, h("span.mark", { style: `--hue: ${hue}` }, icon("flows")), h("h2", {}, name));
  const text = h("p", {}, prose(description ?? error?.split("\n")[0] ?? ""));
  return h("li", {}, h("a.card", { href: address("flows", name) }, head, text, h("div.chips", {}, chips)));
}
