import { html, svg } from "./dom.js";
import { bytes, compact, rate } from "./format.js";

// Each node is a line of a list, so that any number of long names fit any screen. Its edges run in lanes beside it.
const dotY = 19;
const widestLane = 14;
const widestGutter = 84;

/** @typedef {{node: any, lane: number, from: number[], through: number[], feeds: boolean}} Line */

/**
 * Puts each node right after what feeds it, where it can, which keeps the lanes few.
 * @type {(graph: any[]) => any[]}
 */
function depthFirst(graph) {
  const named = new Map(graph.map((node) => [node.name, node]));
  const ordered = new Set();
  const visit = (node) => {
    if (!node || ordered.has(node)) return;
    for (const name of node.from ?? []) visit(named.get(name));
    ordered.add(node);
  };
  const read = new Set(graph.flatMap((node) => node.from ?? []));
  graph.filter((node) => !read.has(node.name)).forEach(visit);
  return [...ordered];
}

/**
 * A node keeps its lane down to the last that reads it.
 * @type {(ordered: any[]) => Line[]}
 */
function layOut(ordered) {
  const lastReader = new Map(ordered.flatMap((node) => (node.from ?? []).map((name) => [name, node])));
  /** @type {(string | undefined)[]} */
  const lanes = [];
  return ordered.map((node) => {
    const from = (node.from ?? []).map((name) => lanes.indexOf(name)).filter((lane) => lane >= 0);
    for (const lane of from) if (lastReader.get(lanes[lane]) === node) lanes[lane] = undefined;
    const through = lanes.flatMap((name, lane) => (name ? [lane] : []));
    const lane = from.find((each) => !lanes[each]) ?? [...lanes, undefined].indexOf(undefined);
    const feeds = lastReader.has(node.name);
    lanes[lane] = feeds ? node.name : undefined;
    return { node, lane, from, through, feeds };
  });
}

/** @type {(line: Line, lanes: number) => HTMLElement} */
function drawEdges({ lane, from, through, feeds }, lanes) {
  const pitch = Math.min(widestLane, widestGutter / lanes);
  const x = (at) => 6 + at * pitch;
  const down = (at, y1) => svg("line", { x1: x(at), x2: x(at), y1, y2: "100%" });
  return html("div", { class: "edges" }, svg("svg", { width: x(lanes - 1) + 6, "aria-hidden": true },
    ...through.map((at) => down(at, 0)),
    ...from.map((at) => svg("path", { d: `M${x(at)} 0 Q${x(at)} ${dotY} ${x(lane)} ${dotY}` })),
    feeds && down(lane, dotY),
    svg("circle", { cx: x(lane), cy: dotY, r: 4.5 })));
}

/** @typedef {{rates: Map<string, import("./rates.js").Flow>, totals: import("./panels.js").Totals, atLeast: string, rateAtLeast: string}} Figures */

/** @type {(name: string, sides: string[], figures: Figures) => HTMLElement} */
function drawFigures(name, sides, { rates, totals, atLeast, rateAtLeast }) {
  const total = totals.get(name);
  const flows = sides.map((side) => `${side} ${rates.has(name) ? rateAtLeast : ""}${rate(rates.get(name)?.[side])}`);
  return html("div", { class: "figures" },
    html("span", { class: "rate" }, flows.join(" · ")),
    html("span", { class: "muted" }, total?.keys > 0 && `${atLeast}${compact(total.keys)} keys · ${bytes(total.bytes)}`),
    html("span", {}, total?.bad > 0 && html("span", { class: "bad" }, `${compact(total.bad)} bad `), total?.late > 0 && html("span", { class: "warn" }, `${compact(total.late)} late`)));
}

/** @type {(node: any, figures: Figures, isOpen: boolean) => HTMLElement} */
const drawSteps = (node, figures, isOpen) =>
  html("details", { "data-steps": node.name, ...(isOpen && { open: "" }) },
    html("summary", { class: "muted" }, node.steps.length === 1 ? "1 step" : `${node.steps.length} steps`),
    ...node.steps.map((step) => html("div", { class: "step" }, html("span", {}, step.slice(node.name.length + 1)), drawFigures(step, ["out"], figures))));

/**
 * @param {any[]} graph
 * @param {Figures} figures
 * @param {Set<string>} unfolded the queries whose steps are shown
 * @returns {HTMLElement[]}
 */
export function drawGraph(graph, figures, unfolded) {
  const lines = layOut(depthFirst(graph));
  const lanes = 1 + Math.max(...lines.map((line) => line.lane));
  return lines.map((line, i) => {
    const { node } = line;
    const flow = figures.rates.get(node.name);
    const followsItsInput = node.from?.length === 1 && node.from[0] === lines[i - 1]?.node.name;
    const what = [node.kind, node.topics?.join(", "), node.from && !followsItsInput && `from ${node.from.join(", ")}`];
    const sides = [node.from && "in", node.kind !== "sink" && "out"].filter(Boolean);
    const edges = drawEdges(line, lanes);
    edges.classList.toggle("flowing", Boolean(flow?.in || flow?.out));
    return html("li", { "data-node": node.name }, edges,
      html("div", { class: "node" },
        html("div", {}, html("b", { class: "name" }, node.name), " ", html("span", { class: "muted" }, what.filter(Boolean).join(" · "))),
        drawFigures(node.name, sides, figures),
        node.steps && drawSteps(node, figures, unfolded.has(node.name))));
  });
}
