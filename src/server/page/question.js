// The card that shows a run's question to a person, with the controls to answer it.

import { post } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { schemaForm } from "./form.js";
import { asText, inert } from "./format.js";
import { attempt, labelled, showValue } from "./widgets.js";

/** For each kind: what is asked, the three buttons, and what a rejection does. */
const KINDS = {
  approval: ["needs your approval", "Approve", "Edit", "Reject", "The step runs again, and sees your feedback."],
  call: ["asks to run with this", "Approve", "Edit", "Reject", "The function is not called, and the step fails."],
  ask: ["has a question", "", "", "Decline", "The step fails."],
  interrupted: [
    "was interrupted, and may have done its work",
    "Run it again",
    "Give its result",
    "Give up",
    "The step fails.",
  ],
};

/**
 * @param {string} run @param {Question} question @param {Child} origin says where it is from
 */
export function questionCard(run, question, origin) {
  const [asks, approve, edit, reject, consequence] = KINDS[question.kind];
  const [controls, fault] = [h("div.controls"), h("div.slot")];
  const title = h("h2", {}, h("strong", {}, inert(question.subject)), ` ${asks}`);
  const shown = h("div.shown", {}, showValue(question.value));
  const head = h(
    "header",
    {},
    h("span.mark", {}, icon("person")),
    h("div", {}, title, origin && h("p.hint", {}, origin)),
  );
  const element = h("article.question", { tabindex: -1 }, head, shown, fault, controls);

  /**
   * Marks the card as settled. It stays in place, so that a second tap does not land on the next card.
   * @param {string} outcome
   */
  const settle = (outcome) => {
    if (element.contains(document.activeElement)) element.focus({ preventScroll: true });
    element.classList.add("settled");
    fill(controls, h("p.outcome", { role: "status" }, icon("check"), outcome));
  };
  /** @param {string} outcome @param {() => Json} answer */
  const send = (outcome, answer) =>
    attempt(fault, async () => {
      await post(`runs/${run}/questions/${question.id}?stream=true`, answer());
      settle(outcome);
      dispatchEvent(new Event("answered"));
    });
  /** @param {Child} label @param {(event: Event) => void} onclick */
  const button = (label, onclick, look = "") => h("button", { type: "button", class: look, onclick }, label);
  /** @param {Child} fields @param {Child} buttons @param {(event: Event) => void} onsubmit */
  const open = (fields, buttons, onsubmit) => {
    const onkeydown = (/** @type {KeyboardEvent} */ event) => event.key === "Escape" && back();
    fill(controls, h("form", { onsubmit, onkeydown }, fields, h("div.actions", {}, buttons)));
    controls.querySelector("textarea")?.focus();
  };
  const back = () => {
    offer();
    controls.querySelector("button")?.focus();
  };

  const rejecting = () => {
    const feedback = h("textarea.tall", { required: question.kind === "approval" });
    const buttons = [h("button.danger", {}, question.kind === "approval" ? "Send back" : reject), button("Back", back)];
    open(
      labelled("Feedback", feedback, consequence),
      buttons,
      send("Rejected", () => ({ reject: feedback.value })),
    );
  };
  const editing = () => {
    const isResult = question.kind === "interrupted";
    const text = h("textarea.tall", { value: isResult ? "" : inert(asText(question.value)) });
    text.classList.toggle("mono", typeof question.value !== "string");
    shown.hidden = !isResult;
    const buttons = [h("button.good", {}, icon("check"), "Use this"), button("Back", back)];
    open(
      labelled(isResult ? "Its result" : "Your version", text),
      buttons,
      send("Edited", () => ({ text: text.value })),
    );
  };
  const offer = () => {
    shown.hidden = false;
    if (question.kind === "ask") {
      const form = schemaForm(question.schema ?? { type: "string" }, "Your answer", { required: true });
      const buttons = [h("button.primary", {}, "Answer"), button(reject, rejecting)];
      return open(
        form.element,
        buttons,
        send("Answered", () => ({ value: form.read() })),
      );
    }
    const yes = button(
      [icon("check"), approve],
      send("Approved", () => ({ approve: true })),
      "good",
    );
    fill(
      controls,
      h("div.actions", {}, yes, button([icon("edit"), edit], editing), button([icon("cross"), reject], rejecting)),
    );
  };
  offer();
  return { element, withdraw: () => element.classList.contains("settled") || settle("No longer waiting") };
}
