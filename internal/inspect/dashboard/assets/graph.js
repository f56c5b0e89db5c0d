import { svg } from "./dom.js";
import { compact, count, rate } from "./format.js";

const box = { width: 196, height: 88, padding: 12 };
const gap = { x: 44, y: 14 };

/** @typedef {{node?: any, column: number, from: Slot[], height: number, x?: number, y?: number}} Slot */

/**
 * Puts each node one column past its furthest input. An edge that skips a column
 * gets an empty slot in it, so that it passes between the boxes.
 * @param {any[]} graph has each node after those that feed it
 * @returns {{slots: Slot[], width: number, height: number}}
 */
function layOut(graph) {
  const columns = [];
  const named = new Map();
  const add = (slot) => ((columns[slot.column] ??= []).push(slot), slot);
  for (const node of graph) {
    const inputs = (node.from ?? []).map((name) => named.get(name)).filter(Boolean);
    const column = Math.max(-1, ...inputs.map((input) => input.column)) + 1;
    const from = inputs.map((input) => {
      while (input.column < column - 1) input = add({ column: input.column + 1, from: [input], height: 0 });
      return input;
    });
    named.set(node.name, add({ node, column, from, height: box.height }));
  }
  const heightOf = (slots) => slots.reduce((total, slot) => total + slot.height + gap.y, 0);
  const height = Math.max(...columns.map(heightOf));
  const pull = (slot) => slot.from.reduce((total, input) => total + input.y / slot.from.length, 0);
  for (const slots of columns) {
    let top = (height - heightOf(slots) + gap.y) / 2;
    for (const slot of slots.sort((a, b) => pull(a) - pull(b))) {
      Object.assign(slot, { x: 1 + slot.column * (box.width + gap.x), y: top + slot.height / 2 });
      top += slot.height + gap.y;
    }
  }
  return { slots: columns.flat(), width: columns.length * (box.width + gap.x) - gap.x + 2, height };
}

/** @type {(text: string, most: number) => string} */
const clip = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

/** @type {(slot: Slot, flow: import("./rates.js").Flow | undefined, totals: {bad: number, late: number}) => SVGElement} */
function drawNode({ node, x, y }, flow, { bad, late }) {
  const line = (top, className, ...text) => svg("text", { x: box.padding, y: top, class: className }, ...text);
  const what = [node.kind, node.topics?.join(", ")].filter(Boolean).join(" · ");
  const rates = [node.from && `in ${rate(flow?.in)}`, node.kind !== "sink" && `out ${rate(flow?.out)}`];
  return svg("g", { "data-node": node.name, transform: `translate(${x} ${y - box.height / 2})`, class: flow?.in || flow?.out ? "flowing" : "" },
    svg("title", {}, `${node.name}: ${what}\n${count(bad)} bad, ${count(late)} late`),
    svg("rect", { width: box.width, height: box.height, rx: 8 }),
    line(22, "name", clip(node.name, 19)),
    line(38, "muted", clip(what, 27)),
    line(59, "rate", rates.filter(Boolean).join(" · ")),
    line(76, "muted", svg("tspan", { class: bad ? "bad" : "" }, `${compact(bad)} bad`), " · ", svg("tspan", { class: late ? "warn" : "" }, `${compact(late)} late`)));
}

/** @type {(from: Slot, to: Slot, rates: Map<string, import("./rates.js").Flow>) => SVGElement} */
function drawEdge(from, to, rates) {
  let origin = from;
  while (!origin.node) origin = origin.from[0];
  const start = from.x + box.width;
  const middle = start + gap.x / 2;
  const end = to.node ? "m-5 -4 l5 4 l-5 4" : `h${box.width}`;
  return svg("path", { d: `M${start} ${from.y} C${middle} ${from.y} ${middle - 6} ${to.y} ${to.x - 6} ${to.y} h6 ${end}`, class: rates.get(origin.node.name)?.out ? "flowing" : "" });
}

/**
 * @param {any[]} graph
 * @param {Map<string, import("./rates.js").Flow>} rates
 * @param {Map<string, {bad: number, late: number}>} totals
 * @returns {SVGElement}
 */
export function drawGraph(graph, rates, totals) {
  const { slots, width, height } = layOut(graph);
  return svg("svg", { width, height },
    ...slots.flatMap((to) => to.from.map((from) => drawEdge(from, to, rates))),
    ...slots.filter((slot) => slot.node).map((slot) => drawNode(slot, rates.get(slot.node.name), totals.get(slot.node.name))));
}
