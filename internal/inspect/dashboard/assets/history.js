import { html, svg } from "./dom.js";
import { bytes, count, rate } from "./format.js";

const spanMs = 300_000;
// Moments are 5 s apart, so a longer step is a gap.
const gapMs = 7500;
const box = { width: 300, height: 56 };

/** @typedef {{at: number, whole?: boolean, rows_in_per_second: number, lag: number, state_bytes: number}} Moment */

/** History keeps the moments that it has seen whole, since a member's part of them goes with it. */
export class History {
  /** @type {Map<number, Moment>} */
  #moments = new Map();

  /**
   * @param {any[]} moments as /v1/status gives them
   * @param {number} now in milliseconds, by the member's clock
   * @returns {Moment[]} oldest first
   */
  update(moments, now) {
    for (const moment of moments) {
      const at = Date.parse(moment.at);
      if (!this.#moments.get(at)?.whole) this.#moments.set(at, { ...moment, at });
    }
    for (const at of this.#moments.keys()) if (at < now - spanMs) this.#moments.delete(at);
    return [...this.#moments.values()].sort((a, b) => a.at - b.at);
  }
}

/** @type {(moments: Moment[], now: number, field: string, title: string, spell: (n: number) => string) => HTMLElement} */
function drawChart(moments, now, field, title, spell) {
  const peak = Math.max(0, ...moments.map((moment) => moment[field]));
  const point = (moment) => `${(box.width * (1 - (now - moment.at) / spanMs)).toFixed(1)} ${(box.height * (1 - moment[field] / (peak || 1))).toFixed(1)}`;
  const paths = { whole: "", partial: "" };
  moments.forEach((moment, i) => {
    const before = moment.at - moments[i - 1]?.at < gapMs ? moments[i - 1] : moment;
    paths[moment.whole && before.whole ? "whole" : "partial"] += `M${point(before)} L${point(moment)} `;
  });
  return html("figure", { "data-chart": field },
    html("figcaption", { class: "heading" }, html("b", {}, title), html("span", { class: "muted" }, moments.length ? `peak ${moments.find((moment) => moment[field] === peak).whole ? "" : "≥ "}${spell(peak)}` : "no history yet")),
    svg("svg", { viewBox: `0 0 ${box.width} ${box.height}`, preserveAspectRatio: "none", "aria-hidden": true },
      ...Object.entries(paths).map(([kind, d]) => svg("path", { class: kind, d }))));
}

/** @type {(moments: Moment[], now: number) => HTMLElement[]} */
export function drawHistory(moments, now) {
  // A moment that has no partition's figures says nothing.
  const known = moments.filter((moment) => moment.partitions);
  return [
    drawChart(known, now, "rows_in_per_second", "Rows in", rate),
    drawChart(known, now, "lag", "Lag", count),
    drawChart(known, now, "state_bytes", "State", bytes),
  ];
}
