// A flow's picture, which the server draws, on a surface that zooms and pans.

import { fill, h } from "./dom.js";
import { iconButton } from "./widgets.js";

/** The smallest scale for an automatic fit. Below it the labels cannot be read, so the diagram scrolls instead. */
const SMALLEST_FIT = 0.68;
const CURRENT = '.node:is([data-status="running"], [data-status="waiting"], [data-status="failed"])';

/** A step's path without its loop counters, which is the path of its node. @param {string} path */
export const nodePath = (path) => path.replace(/\[[^\]]*\]|\/[a-z]+ \d+/g, "");

/** @param {(path: string) => void} [pick] is told of a click on a node */
export function diagram(pick) {
  const surface = h("div.surface", { tabindex: 0, role: "img", "aria-label": "The flow's diagram" });
  /** @type {number | null} The zoom that the user chose, or null to fit the surface. */
  let chosen = null;
  let scale = 1;
  /** @type {Element | undefined} */
  let followed;

  /** @param {number} smallest */
  const size = (smallest = SMALLEST_FIT) => {
    const svg = surface.querySelector("svg");
    if (!svg) return;
    const { width, height } = svg.viewBox.baseVal;
    const [across, down] = [(surface.offsetWidth - 24) / width, (surface.offsetHeight - 24) / height];
    scale = chosen ?? Math.max(Math.min(1.15, across, down), smallest);
    Object.assign(svg.style, { width: `${width * scale}px`, height: `${height * scale}px` });
    surface.scrollLeft = (surface.scrollWidth - surface.clientWidth) / 2;
  };
  const zoom = (/** @type {number | null} */ factor) => () => {
    chosen = factor && Math.min(3, Math.max(0.1, scale * factor));
    size(0);
  };
  new ResizeObserver(() => size()).observe(surface, { box: "border-box" });

  let dragged = 0;
  surface.addEventListener("pointerdown", () => {
    dragged = 0;
  });
  surface.addEventListener("pointermove", ({ buttons, pointerType, movementX, movementY }) => {
    if (buttons !== 1 || pointerType !== "mouse") return;
    dragged += Math.abs(movementX) + Math.abs(movementY);
    surface.scrollBy(-movementX, -movementY);
  });
  surface.addEventListener("click", ({ target }) => {
    const path = /** @type {Element} */ (target).closest(".node")?.getAttribute("data-path");
    if (path && dragged < 5) pick?.(path);
  });

  const tools = [
    iconButton("minus", "Zoom out", zoom(0.8)),
    iconButton("plus", "Zoom in", zoom(1.25)),
    iconButton("fit", "Fit", zoom(null)),
  ];
  return {
    element: h("div.diagram", { "data-picks": Boolean(pick) }, surface, h("div.zoom", {}, tools)),

    /** @param {string | null} svg @param {string} otherwise */
    draw(svg, otherwise) {
      const picture = svg && new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
      fill(surface, picture || h("p.hint", {}, otherwise));
      size();
    },

    /** Shows how a run stands, and keeps its current step in sight. @param {Map<string, Status>} statuses by path */
    mark(statuses) {
      for (const node of surface.querySelectorAll(".node")) {
        node.setAttribute("data-status", statuses.get(node.getAttribute("data-path") ?? "") ?? "unreached");
      }
      const current = surface.querySelector(`${CURRENT}:not(:has(${CURRENT}))`);
      if (!current || current === followed || chosen || dragged > 5) return;
      followed = current;
      const [box, frame] = [current.getBoundingClientRect(), surface.getBoundingClientRect()];
      const [left, top] = [
        box.x + box.width / 2 - frame.x - frame.width / 2,
        box.y + box.height / 2 - frame.y - frame.height / 2,
      ];
      surface.scrollBy({ left, top, behavior: "smooth" });
    },
  };
}
