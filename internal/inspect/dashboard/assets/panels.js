import { badge, empty, html, table } from "./dom.js";
import { bytes, count, counted, exact, rate, sum, utc } from "./format.js";

const mostLetters = 20;
const mostNamed = 8;
const stalledAfterNs = 60e9;

/** @typedef {any} Job the body of /v1/status */
/** @typedef {Map<string, {bad: number, late: number, keys: number, bytes: number}>} Totals */

/** @type {(job: Job, list: string) => any[]} */
const acrossMembers = (job, list) => job.members.flatMap((member) => member.status?.[list] ?? []);

/**
 * Says that some partition has given its figures.
 * @type {(job: Job) => boolean}
 */
export const isKnown = (job) => acrossMembers(job, "partitions").some((partition) => !partition.loading);

/** @type {(job: Job) => boolean} */
const isWhole = (job) => !job.error && !job.unreported.length;

/**
 * Goes before a sum over the partitions.
 * @type {(job: Job) => string}
 */
export const atLeast = (job) => (isWhole(job) ? "" : "≥ ");

/** @type {(partition: any) => boolean} */
export const stalled = (partition) => partition.stalled_ns > stalledAfterNs;

/** @type {(numbers: number[]) => string} */
export const partitionsOf = (numbers) =>
  numbers.length > mostNamed ? counted(numbers.length, "partition") : `partition${numbers.length === 1 ? "" : "s"} ${numbers.join(", ")}`;

/** @type {(partition: any) => number | undefined} */
export function lagOf({ loading, offsets, lag }) {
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
  const figures = [...acrossMembers(job, "nodes"), ...acrossMembers(job, "steps")];
  const totals = new Map(job.graph.flatMap((node) => [node.name, ...(node.steps ?? [])]).map((name) => [name, { bad: 0, late: 0, keys: 0, bytes: 0 }]));
  for (const node of figures.filter((each) => totals.has(each.node))) {
    const so = totals.get(node.node);
    totals.set(node.node, { bad: so.bad + node.bad, late: so.late + node.late, keys: so.keys + node.state_keys, bytes: so.bytes + node.state_bytes });
  }
  return totals;
}

/** @type {(job: Job, totals: Totals, field: string) => number} */
const overNodes = (job, totals, field) => sum(job.graph, (node) => totals.get(node.name)[field]);

/** @type {(job: Job, figures: import("./graph.js").Figures) => HTMLElement[]} */
export function summary(job, { rates, totals, rateAtLeast }) {
  const flow = (kind, side) => rates.size > 0 && rateAtLeast + rate(sum(job.graph, (node) => (node.kind === kind && rates.get(node.name)?.[side]) || 0));
  const lags = acrossMembers(job, "partitions").map(lagOf);
  const known = lags.filter((lag) => lag !== undefined);
  return [
    ["Members ready", !job.error && `${job.members.filter((member) => member.status?.ready).length} of ${job.members.length}`],
    ["Rows in", flow("source", "out")],
    ["Rows out", flow("sink", "in")],
    ["Lag, in records", known.length > 0 && !job.outage && `${known.length < lags.length ? "≥ " : atLeast(job)}${count(sum(known, (n) => n))}`],
    ["State", hasState(totals) ? atLeast(job) + bytes(overNodes(job, totals, "bytes")) : isWhole(job) && "Empty"],
    ["Timeline", job.timeline !== null && String(job.timeline)],
  ].map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", { class: value ? "" : "muted" }, value || "Unknown")));
}

/** @type {(partition: any) => HTMLElement} */
function partitionChip(partition) {
  const lag = lagOf(partition);
  const title = Object.entries(partition.lag ?? {}).map(([topic, n]) => `${topic}: ${count(n)}`).join("\n");
  return html("li", { title }, html("b", {}, `P${partition.partition}`), " ",
    html("span", { class: partition.loading ? "warn" : "muted" }, partition.loading ? "loading" : `lag ${lag === undefined ? "unknown" : count(lag)}`),
    stalled(partition) && html("span", { class: "bad" }, ` stalled for ${count(partition.stalled_ns / 60e9)} min`));
}

/** @type {(status: any) => HTMLElement} */
function stateOf(status) {
  if (!status) return badge("bad", "No answer");
  if (status.problem) return badge("bad", "In trouble");
  if (status.ready) return badge("good", "Ready");
  return badge("warn", status.partitions.some((partition) => partition.loading) ? "Loading" : "Joining");
}

/** @type {(job: Job) => HTMLElement[]} */
export function members(job) {
  const nameOf = (member) => member.url?.replace(/^https?:\/\//, "") || member.host || member.id;
  return job.members.toSorted((a, b) => nameOf(a).localeCompare(nameOf(b), "en", { numeric: true })).map((member) => {
    const { status, error } = member;
    const partitions = status?.partitions ?? member.partitions.map((partition) => ({ partition }));
    return html("div", { class: "member" },
      html("div", { class: "heading" }, html("b", { title: member.id }, nameOf(member)), fingerprint(versionOf(member)), html("span", { class: "muted" }, counted(partitions.length, "partition")), stateOf(status)),
      html("p", { class: "bad" }, error ?? status.problem),
      status?.ready && !partitions.length && html("p", { class: "muted" }, "It stands by: the group is rebalancing, or has more members than partitions."),
      html("ul", { class: "partitions" }, ...partitions.map(partitionChip)));
  });
}

/**
 * A partition that gave no answer may be further behind than any that did.
 * @type {(job: Job, heldBy: {topic: string, partition: number}) => HTMLElement | string}
 */
function blame(job, heldBy) {
  if (!isWhole(job)) return html("span", { class: "warn" }, job.unreported.length && !job.error ? `Unknown: no answer from ${partitionsOf(job.unreported)}` : "Unknown");
  return heldBy.topic ? `${heldBy.topic}, partition ${heldBy.partition}` : "A partition that has yet to commit";
}

/** @type {(job: Job) => HTMLElement} */
export function eventTime(job) {
  const marks = acrossMembers(job, "partitions").flatMap((partition) => partition.watermarks ?? []);
  const timeOf = (mark) => (mark.time ? Date.parse(mark.time) : -Infinity);
  const rows = job.graph.flatMap(({ name }) => {
    const own = marks.filter((mark) => mark.node === name).sort((a, b) => a.held_by.partition - b.held_by.partition);
    if (!own.length) return [];
    const { time, held_by: heldBy } = own.reduce((slowest, mark) => (timeOf(mark) < timeOf(slowest) ? mark : slowest));
    const watermark = time ? html("span", {}, !isWhole(job) && "≤ ", moment(time)) : html("span", { class: "warn" }, "Waiting for a first row");
    return [[name, watermark, blame(job, heldBy)]];
  });
  if (rows.length) return table(["Node", "Watermark", "Held back by"], rows);
  return empty(isKnown(job) ? "No node is waiting for event time." : "Unknown: no partition has answered.");
}

/** @type {(job: Job, totals: Totals) => HTMLElement} */
export function stateSizes(job, totals) {
  const rows = job.graph.flatMap(({ name }) => {
    const node = totals.get(name);
    return node.keys || node.bytes ? [[name, atLeast(job) + count(node.keys), atLeast(job) + bytes(node.bytes)]] : [];
  });
  if (hasState(totals)) return table(["Node", "Keys", "Size"], rows, [1, 2]);
  return empty(isWhole(job) ? "No state yet. It grows as records reach an aggregate, a join or a processor." : "Unknown until every partition has answered.");
}

/** @type {(newestFirst: any[]) => HTMLElement} */
export function epochs(newestFirst) {
  if (!newestFirst.length) return empty("No epochs yet. A job with a store takes one every --barrier-interval, and the cut command takes one now.");
  return table(["Epoch", "Outcome", "Taken", "Timeline", "Version"], newestFirst.map((epoch) => [
    html("span", {}, exact(epoch.epoch), ...(epoch.names ?? []).flatMap((name) => [" ", html("span", { class: "badge pin", title: "Pinned under this name" }, name)])),
    epoch.complete ? (epoch.undone ? badge("warn", "Undone by a restore") : badge("good", "Complete")) : badge("warn", epoch.missing ? `Partial: lacks ${counted(epoch.missing.length, "partition")}` : "Partial"),
    moment(epoch.triggered_at),
    exact(epoch.timeline),
    fingerprint(epoch.versions?.join(" ")),
  ]), [3]);
}

/** @type {(job: Job, totals: Totals) => string} */
export function letterCount(job, totals) {
  const total = overNodes(job, totals, "bad");
  if (!total) return "Records that were skipped or dead-lettered.";
  const partial = job.error || job.members.some((member) => !member.status);
  return `${partial ? "At least " : ""}${counted(total, "record")} skipped or dead-lettered since these members started${total > mostLetters ? `, of which these are the latest ${mostLetters}` : ""}.`;
}

/** @type {(job: Job) => HTMLElement[]} */
export function deadLetters(job) {
  const letters = acrossMembers(job, "bad_records").reverse().sort((a, b) => Date.parse(b.at) - Date.parse(a.at)).slice(0, mostLetters);
  if (!letters.length) return [empty("None since the members that answered started. A record that a node cannot use appears here, with the reason.")];
  return letters.map((letter) => html("div", { class: "letter" },
    html("div", { class: "heading" }, html("b", {}, letter.node), html("span", { class: "muted" }, moment(letter.at))),
    letter.key && html("p", { class: "key" }, html("span", { class: "muted" }, "Key "), html("span", { class: "data" }, letter.key)),
    html("p", { class: "muted" }, letter.record),
    html("p", { class: "data" }, letter.error)));
}
