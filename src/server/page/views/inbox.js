// The inbox view: the open questions of all runs, each as a card that can be answered.

import { get, poll } from "../api.js";
import { h, slot } from "../dom.js";
import { count } from "../format.js";
import { questionCard } from "../question.js";
import { address, empty, pageHead, when } from "../widgets.js";

/** The latest runs' questions are shown, and older ones follow as those are answered. */
const [RUNS_SHOWN, QUESTIONS_SHOWN] = [20, 100];

/** @param {Visit} visit */
export async function inbox({ signal }) {
  const [lead, list, rest] = [slot("span"), h("div.stack"), slot()];
  /** @type {Map<string, ReturnType<typeof questionCard>>} */
  const cards = new Map();
  const load = async () => {
    /** @type {{ questions: (Question & Heading)[], total: number, next: string | null }} */
    const { questions, total, next } = await get(`questions?limit=${RUNS_SHOWN}`);
    const waiting = new Map(questions.map((question) => [`${question.run} ${question.id}`, question]));
    // A missing question is withdrawn only if there is no next page, since it may just have moved there.
    for (const [key, card] of cards) if (!waiting.has(key) && !next) card.withdraw();
    // New cards go last, so that no button moves just as it is being pressed.
    for (const [key, question] of [...waiting].slice(0, QUESTIONS_SHOWN).filter(([key]) => !cards.has(key))) {
      const origin = [
        h("a", { href: address("runs", question.run) }, question.flow),
        " · started ",
        when(question.started),
      ];
      const card = questionCard(question.run, question, origin);
      cards.set(key, card);
      list.append(card.element);
    }
    lead.show(total, () => (total > 0 ? `${count(total, "run")} waiting for a person` : "Nothing is waiting"));
    rest.show(
      cards.size > 0,
      () => cards.size === 0 && empty("inbox", "All clear", "Approvals and questions appear here as runs reach them."),
    );
  };
  await load();
  poll(signal, load, 1500);
  return h("div.column", {}, pageHead("Inbox", lead.element), list, rest.element);
}
