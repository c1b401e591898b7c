// Helpers that build DOM elements. Strings become text nodes, so nothing that a model or a caller wrote becomes markup.

/**
 * Builds an element, as in `h("button.primary", { onclick }, "Run")`.
 * @template {string} Name
 * @param {Name} name a tag, and classes after dots
 * @param {Fields} [properties] attributes, and listeners whose names start with `on`
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[(Name extends `${infer Tag}.${string}` ? Tag : Name) & keyof HTMLElementTagNameMap]}
 */
export function h(name, properties = {}, ...children) {
  const [tag = "div", ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  fill(element, children);
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "value") Object.assign(element, { value });
    else if (value != null && (value !== false || key.startsWith("aria-"))) element.setAttribute(key, value);
  }
  return /** @type {Json} */ (element);
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
}

/** @param {Child} child @returns {(Node | string)[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  return child || child === 0 ? [String(child)] : [];
}

/**
 * Sets the children of `parent` without moving those already in place, since a moved element loses the focus.
 * @param {Element} parent @param {Element[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

/**
 * An element that is redrawn only when its `key` changes, so that text selected in it stays selected.
 * @param {string} [name]
 */
export function slot(name = "div.slot") {
  const element = /** @type {HTMLElement} */ (h(name));
  /** @type {string | undefined} */
  let shown;
  /** @param {unknown} key @param {() => Child} content */
  const show = (key, content) => {
    const text = JSON.stringify([key]);
    if (text !== shown) fill(element, content());
    shown = text;
  };
  return { element, show };
}

const ICONS = {
  flows: "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4",
  runs: "M3 12h4l3-8 4 16 3-8h4",
  inbox: "M3 13h5l2 3h4l2-3h5M3 13l3-8h12l3 8v6H3z",
  play: "M7 4.5v15l12-7.5z",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  fit: "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5",
  check: "M5 12.5l4.5 4.5L19 7.5",
  cross: "M6 6l12 12M18 6L6 18",
  edit: "M4 20l1-4.5L16.5 4l3.5 3.5L8.5 19zM14 6.5l3.5 3.5",
  clock: "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M12 7v5l3 2",
  bolt: "M13 3L5 13.5h6L11 21l8-10.5h-6z",
  upload: "M12 15V4M7.5 8.5L12 4l4.5 4.5M4 15v5h16v-5",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  up: "M6 14l6-6 6 6",
  down: "M6 10l6 6 6-6",
  undo: "M8 5L4 9l4 4M4 9h10a5.5 5.5 0 0 1 0 11h-3",
  alert: "M12 4L2.5 20h19zM12 10v4.5M12 17.3v.1",
  person: "M16 8a4 4 0 1 1-8 0 4 4 0 0 1 8 0M4.5 20.5a7.5 6 0 0 1 15 0",
  spin: "M21 12a9 9 0 1 1-9-9",
  leave: "M10 4H4v16h6M15 8l4 4-4 4M19 12H9",
};

/** @typedef {keyof typeof ICONS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  path.setAttribute("d", ICONS[name]);
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", `icon ${name}`);
  svg.setAttribute("aria-hidden", "true");
  svg.append(path);
  return svg;
}
