// Numbers, times and values as people read them.

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 100_000
    ? `${(ms / 1000).toFixed(1)} s`
    : `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;
}

/** Formats US dollars. An unknown cost is never shown as 0. @param {number | null | undefined} usd */
export function cost(usd) {
  if (usd == null) return "cost unknown";
  return `$${usd > 0 && usd < 0.1 ? usd.toLocaleString("en", { minimumSignificantDigits: 2, maximumSignificantDigits: 2 }) : usd.toFixed(2)}`;
}

/** @param {Usage} usage */
export const tokens = (usage) => usage.input_tokens + usage.output_tokens;

/** A time relative to now, such as "5 minutes ago" or "tomorrow". @param {string} time */
export function relative(time) {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  const words = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
  if (Math.abs(minutes) < 1) return minutes > 0.05 ? "within a minute" : "just now";
  if (Math.abs(minutes) < 60) return words.format(Math.trunc(minutes), "minute");
  if (Math.abs(minutes) < 24 * 60) return words.format(Math.trunc(minutes / 60), "hour");
  return words.format(Math.round(minutes / 24 / 60), "day");
}

/** A key as a label: `max_tokens` becomes "Max tokens". @param {string} key */
export const words = (key) => key.replace(/[_-]/g, " ").replace(/^./, (first) => first.toUpperCase());

/** A string as it is, anything else as JSON. @param {Json} value @returns {string} */
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** The start of a value, for one line. @param {Json} value @returns {string} */
export function gist(value) {
  if (typeof value !== "object" || !value) return String(value).slice(0, 200);
  const parts = Object.entries(value)
    .slice(0, 6)
    .map(([key, each]) => (Array.isArray(value) ? gist(each) : `${key}: ${gist(each)}`));
  return parts.join(" · ").slice(0, 200) || JSON.stringify(value);
}

/** Spells out the characters that would hide or reorder text, so that what is approved is what was seen. */
export const inert = (/** @type {string} */ text) =>
  text
    .replaceAll("\r\n", "\n")
    .replace(
      /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu,
      (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`,
    );

/** @param {Json} value */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
