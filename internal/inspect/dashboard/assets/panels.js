import { badge, empty, html, table } from "./dom.js";
import { bytes, count, counted, exact, rate, sum, utc } from "./format.js";

const mostLetters = 20;

/** @typedef {any} Job the body of /v1/status */
/** @typedef {Map<string, {bad: number, late: number, keys: number, bytes: number}>} Totals */

/** @type {(job: Job, list: string) => any[]} */
const acrossMembers = (job, list) => job.members.flatMap((member) => member.status?.[list] ?? []);

/** @type {(partition: any) => number | undefined} */
function lagOf({ loading, offsets, lag }) {
  const lags = Object.keys(offsets ?? {}).map((topic) => lag[topic]);
  return loading || !offsets || lags.includes(undefined) ? undefined : sum(lags, (n) => n);
}

/** @type {(time: string) => HTMLElement} */
const moment = (time) => html("time", { datetime: time, title: time }, utc(time));

/**
 * Bytes do not tell, since an empty table takes some.
 * @type {(totals: Totals) => boolean}
 */
const hasState = (totals) => [...totals.values()].some((node) => node.keys);

/**
 * Kafka does not show a member's version during a rebalance, and a member may not answer.
 * @type {(member: any) => string | undefined}
 */
const versionOf = (member) => member.status?.version || member.version;

/** @type {(job: Job) => string[]} */
export const versions = (job) => [...new Set(job.members.map(versionOf).filter(Boolean))].sort();

/** @type {(version: string | undefined) => HTMLElement} */
const fingerprint = (version) => html("span", { class: "version muted", title: "The version of the pipeline or build" }, version || "unknown");

/** @type {(job: Job) => Totals} */
export function totalsOf(job) {
  const figures = acrossMembers(job, "nodes");
  return new Map(job.graph.map(({ name }) => {
    const total = (field) => sum(figures, (node) => (node.node === name ? node[field] : 0));
    return [name, { bad: total("bad"), late: total("late"), keys: total("state_keys"), bytes: total("state_bytes") }];
  }));
}

/** @type {(job: Job, rates: Map<string, import("./rates.js").Flow>, totals: Totals) => HTMLElement[]} */
export function summary(job, rates, totals) {
  const flow = (kind, side) => rate(rates.size ? sum(job.graph, (node) => (node.kind === kind && rates.get(node.name)?.[side]) || 0) : undefined);
  const lags = acrossMembers(job, "partitions").map(lagOf);
  const known = lags.filter((lag) => lag !== undefined);
  const isWhole = known.length === lags.length && !job.error && job.members.every((member) => member.status);
  return [
    ["Members ready", `${job.members.filter((member) => member.status?.ready).length} of ${job.members.length}`],
    ["Rows in", flow("source", "out")],
    ["Rows out", flow("sink", "in")],
    ["Lag, in records", known.length ? `${isWhole ? "" : "≥ "}${count(sum(known, (n) => n))}` : "–"],
    ["State", hasState(totals) ? bytes(sum([...totals.values()], (node) => node.bytes)) : "Empty"],
    ["Timeline", String(job.timeline)],
  ].map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
}

/** @type {(partition: any) => HTMLElement} */
function partitionChip(partition) {
  const lag = lagOf(partition);
  const title = Object.entries(partition.lag ?? {}).map(([topic, n]) => `${topic}: ${count(n)}`).join("\n");
  return html("li", { title }, html("b", {}, `P${partition.partition}`), " ",
    html("span", { class: partition.loading ? "warn" : "muted" }, partition.loading ? "loading" : `lag ${lag === undefined ? "unknown" : count(lag)}`));
}

/** @type {(job: Job) => HTMLElement[]} */
export function members(job) {
  const nameOf = (member) => member.url?.replace(/^https?:\/\//, "") || member.host || member.id;
  return job.members.toSorted((a, b) => nameOf(a).localeCompare(nameOf(b), "en", { numeric: true })).map((member) => {
    const { status, error } = member;
    const partitions = status?.partitions ?? member.partitions.map((partition) => ({ partition }));
    const state = !status ? badge("bad", "No answer") : status.ready ? badge("good", "Ready") : badge("warn", partitions.length ? "Loading" : "Joining");
    return html("div", { class: "member" },
      html("div", { class: "heading" }, html("b", { title: member.id }, nameOf(member)), fingerprint(versionOf(member)), html("span", { class: "muted" }, counted(partitions.length, "partition")), state),
      error && html("p", { class: "bad" }, error),
      status?.ready && !partitions.length && html("p", { class: "muted" }, "It stands by: the group is rebalancing, or has more members than partitions."),
      html("ul", { class: "partitions" }, ...partitions.map(partitionChip)));
  });
}

/** @type {(job: Job) => HTMLElement} */
export function eventTime(job) {
  const marks = acrossMembers(job, "partitions").flatMap((partition) => partition.watermarks ?? []);
  const timeOf = (mark) => (mark.time ? Date.parse(mark.time) : -Infinity);
  const rows = job.graph.flatMap(({ name }) => {
    const own = marks.filter((mark) => mark.node === name).sort((a, b) => a.held_by.partition - b.held_by.partition);
    if (!own.length) return [];
    const { time, held_by: heldBy } = own.reduce((slowest, mark) => (timeOf(mark) < timeOf(slowest) ? mark : slowest));
    return [[name, time ? moment(time) : html("span", { class: "warn" }, "Waiting for a first row"), `${heldBy.topic}, partition ${heldBy.partition}`]];
  });
  if (rows.length) return table(["Node", "Watermark", "Held back by"], rows);
  return empty("No node is waiting for event time. Windows and event-time timers appear here once their partitions are running.");
}

/** @type {(totals: Totals) => HTMLElement} */
export function stateSizes(totals) {
  const rows = [...totals].filter(([, node]) => node.keys || node.bytes).map(([name, node]) => [name, count(node.keys), bytes(node.bytes)]);
  return hasState(totals) ? table(["Node", "Keys", "Size"], rows, [1, 2]) : empty("No state yet. It grows as records reach an aggregate, a join or a processor.");
}

/** @type {(newestFirst: any[]) => HTMLElement} */
export function epochs(newestFirst) {
  if (!newestFirst.length) return empty("No epochs yet. A job with a store takes one every --barrier-interval, and the cut command takes one now.");
  return table(["Epoch", "Outcome", "Taken", "Timeline", "Version"], newestFirst.map((epoch) => [
    exact(epoch.epoch),
    epoch.complete ? (epoch.undone ? badge("warn", "Undone by a restore") : badge("good", "Complete")) : badge("warn", epoch.missing ? `Partial: lacks ${counted(epoch.missing.length, "partition")}` : "Partial"),
    moment(epoch.triggered_at),
    exact(epoch.timeline),
    fingerprint(epoch.versions?.join(" ")),
  ]), [3]);
}

/** @type {(job: Job) => HTMLElement[]} */
export function deadLetters(job) {
  const letters = acrossMembers(job, "bad_records").reverse().sort((a, b) => Date.parse(b.at) - Date.parse(a.at)).slice(0, mostLetters);
  if (!letters.length) return [empty("None since these members started. A record that a node cannot use appears here, with the reason.")];
  return letters.map((letter) => html("div", { class: "letter" },
    html("div", { class: "heading" }, html("b", {}, letter.node), html("span", { class: "muted" }, moment(letter.at))),
    html("p", { class: "muted" }, letter.record),
    html("p", { class: "data" }, letter.error)));
}
