import { canParseExactly, fieldOf, get, parseExactly } from "./api.js";
import { byId, html, show, table } from "./dom.js";
import { counted, exact, utc } from "./format.js";

const pageKeys = 50;
// A little over the member's own limit, so that its reason arrives first.
const waitSeconds = 65;

/** @type {Map<string, {key: {name: string, type: string}[], states?: string[]}>} */
let queries = new Map();
let questions = 0;

/** @type {(value: string, text?: string) => HTMLElement} */
const option = (value, text = value) => html("option", { value }, text);

/** @type {(epoch: any) => string} */
const describe = (epoch) => [`Epoch ${exact(epoch.epoch)}`, epoch.undone && "undone", ...(epoch.names ?? []), utc(epoch.triggered_at)].filter(Boolean).join(" · ");

/**
 * Rebuilds the form only if the job's nodes have changed, which takes a redeploy.
 * @param {any[]} graph
 */
export function offerNodes(graph) {
  const offered = new Map(graph.filter((node) => node.query).map((node) => [node.name, node.query]));
  byId("lookup").hidden = !offered.size;
  byId("no-lookup").hidden = offered.size > 0;
  if (JSON.stringify([...offered]) === JSON.stringify([...queries])) return;
  queries = offered;
  byId("node").replaceChildren(...[...queries.keys()].map((name) => option(name)));
  if (queries.size) offerKey();
}

/**
 * Leaves the list alone while it has the focus, and keeps the choice even if that epoch has gone.
 * @param {any[]} newestFirst
 */
export function offerEpochs(newestFirst) {
  const select = byId("epoch");
  if (document.activeElement === select) return;
  const chosen = select.value;
  const options = [option("", "Now"), ...newestFirst.filter((e) => e.complete).map((e) => option(exact(e.epoch), describe(e)))];
  if (!options.some((o) => o.value === chosen)) options.push(option(chosen, `Epoch ${chosen} · no longer kept`));
  show(select, ...options);
  select.value = chosen;
}

function offerKey() {
  const { key, states = [] } = queries.get(byId("node").value);
  byId("named-state").hidden = !states.length;
  byId("state-name").replaceChildren(option("", "All"), ...states.map((name) => option(name)));
  byId("key").replaceChildren(...key.map(({ name, type }) => {
    const input = html("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
    const match = html("select", { "aria-label": `What ${name} is` }, option("value"), option("null"), type === "string" && option("empty", "empty text"));
    match.addEventListener("change", () => (input.disabled = match.value !== "value"));
    return html("div", { class: "column" }, html("label", {}, `${name} (${type})`, input), match);
  }));
  forgetAnswer();
}

// An answer that is still on its way is dropped too.
function forgetAnswer() {
  questions++;
  tell("");
}

/** @type {(sentence: string, tone?: string, ...rows: Node[]) => void} */
function tell(sentence, tone = "muted", ...rows) {
  Object.assign(byId("verdict"), { textContent: sentence, className: tone });
  byId("rows").replaceChildren(...rows);
}

/** @type {(value: any) => HTMLElement} */
const cell = (value) => (value === null ? html("i", { class: "muted" }, "null") : html("span", { class: "data" }, exact(value)));

/**
 * Named states differ in their columns, so each set of columns gets a table.
 * @type {(rows: object[]) => HTMLElement[]}
 */
function tablesOf(rows) {
  const groups = new Map();
  for (const row of rows) {
    const columns = JSON.stringify(Object.keys(row));
    if (!groups.has(columns)) groups.set(columns, []);
    groups.get(columns).push(Object.values(row).map(cell));
  }
  return [...groups].map(([columns, cells]) => table(JSON.parse(columns), cells));
}

/** @type {(answer: import("./api.js").Answer, node: string, epoch: string) => void} */
function tellAnswer({ status, text, error }, node, epoch) {
  const isUndone = (status === 200 || status === 404) && !!epoch && fieldOf(text, "undone") === true;
  const when = epoch ? `at epoch ${epoch}${isUndone ? ", which a restore has undone" : ""}` : "as of the last commit";
  const tone = isUndone ? "warn" : "muted";
  if (status === 404) return tell(`No such key: ${node} has no row for it ${when}.`, "warn");
  if (status === 503) return tell(`There is no answer just now. Try again in a moment. The member said: ${error}`, "warn");
  if (status === 410) return tell(`Epoch ${epoch} is no longer kept. Choose a newer one.`, "warn");
  if (error) return tell(`The lookup failed: ${error}`, "bad");
  if (!canParseExactly) return tell("This browser would round large numbers, so here is the answer as it came.", "muted", html("p", { class: "data" }, text));
  const { rows, next } = parseExactly(text);
  if (!rows.length && !next) return tell(`${node} holds no rows ${when}.`, tone);
  tell(`${counted(rows.length, "row")} of ${node} ${when}.${next ? " This is the first page: the state dump command gives them all." : ""}`, tone, ...tablesOf(rows));
}

/** @param {SubmitEvent} event */
async function lookUp(event) {
  event.preventDefault();
  const question = ++questions;
  const [node, state, epoch] = ["node", "state-name", "epoch"].map((id) => byId(id).value);
  const query = new URLSearchParams(Object.entries({ state, epoch }).filter(([, value]) => value));
  const { key } = queries.get(node);
  const blank = [];
  key.forEach(({ name }, i) => {
    const [text, match] = [...byId("key").children[i].querySelectorAll("input, select")].map((control) => control.value);
    if (match === "null") query.append("null", name);
    else if (match === "empty") query.append("key", "");
    else if (text) query.append("key", text);
    else blank.push(name);
  });
  if (blank.length === key.length) query.set("limit", pageKeys);
  else if (blank.length) return tell(`Give ${blank.join(" and ")} too, or leave the whole key empty to browse.`, "warn");
  tell("Looking…");
  const answer = await get(`v1/state/${encodeURIComponent(node)}?${query}`, waitSeconds);
  if (question === questions) tellAnswer(answer, node, epoch);
}

byId("node").addEventListener("change", offerKey);
// A text box's change comes only when it is left, which may be after the question was put.
byId("lookup").addEventListener("input", forgetAnswer);
byId("lookup").addEventListener("submit", lookUp);
