// Renders what one step sent and received: prompts and replies, arguments and results, and people's answers.

import { h } from "../dom.js";
import { cost, duration, words } from "../format.js";
import { failure, showValue } from "../widgets.js";

/** @param {import("./trace.js").Step} step @param {Effect[]} effects @returns {Child} */
export function exchanges({ outcome, since, path }, effects) {
  const last = effects.at(-1);
  const result = since === null && typeof outcome === "object" ? outcome : undefined;
  const given = last?.kind === "chat" ? { value: last.reply?.text } : last?.kind === "call" ? last.outcome : null;
  const isNews = JSON.stringify(given) !== JSON.stringify(result);
  return [effects.map(exchange), isNews && ending("Value", result), h("p.id", {}, path)];
}

/** @param {Effect} effect @returns {Child} */
function exchange(effect) {
  if (effect.kind === "call") {
    return group(effect.function, [], turn("Argument", effect.argument), ending("Result", effect.outcome));
  }
  if (effect.kind === "answer") {
    const { answer, is_automatic } = effect;
    if (answer === "approve") return group(is_automatic ? "Approved by a setting" : "Approved by a person", []);
    if ("reject" in answer) return group("Rejected by a person", [], turn("Feedback", answer.reject, "person"));
    return group("Answered by a person", [], turn("Value", answer.value, "person"));
  }
  const { request, reply, error, ms } = effect;
  const counted =
    reply?.tokens && `${reply.tokens.input.toLocaleString()} in, ${reply.tokens.output.toLocaleString()} out`;
  return group(
    request.model,
    [duration(ms), counted, reply && (reply.cached ? "cached" : cost(reply.cost_usd))],
    request.messages.map(({ role, content, tool_calls }) => [content && turn(words(role), content), calls(tool_calls)]),
    reply?.reasoning && turn("Reasoning", reply.reasoning),
    reply?.text && turn("Reply", reply.text, "reply"),
    calls(reply?.tool_calls),
    error && failure(error),
  );
}

/** @param {string} title @param {(string | undefined)[]} facts @param {Child[]} turns */
const group = (title, facts, ...turns) =>
  h(
    "div.exchange",
    {},
    h("header", {}, h("strong", {}, title), h("span.hint", {}, facts.filter(Boolean).join(" · "))),
    turns,
  );

/** @param {string} label @param {Json} value */
const turn = (label, value, voice = "") =>
  h("div.turn", { "data-voice": voice }, h("span.who", {}, label), h("div.said", { tabindex: 0 }, showValue(value)));

/** @param {ToolCall[]} [calls] */
const calls = (calls = []) => calls.map((call) => turn("Tool call", `${call.name} ${call.arguments}`, "reply"));

/** @param {string} label @param {Outcome} [outcome] */
function ending(label, outcome) {
  if (typeof outcome !== "object") return null;
  return "value" in outcome ? turn(label, outcome.value, "reply") : failure(outcome.failed);
}
