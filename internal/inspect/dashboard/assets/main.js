import { get, parseExactly, token } from "./api.js";
import { byId, html, show } from "./dom.js";
import { utc } from "./format.js";
import { drawGraph } from "./graph.js";
import { drawHistory, History } from "./history.js";
import { offerEpochs, offerNodes } from "./lookup.js";
import * as panels from "./panels.js";
import { Rates } from "./rates.js";
import { verdictOn } from "./verdict.js";

const statusEveryMs = 1000;
// Listing epochs reads the store, which may be S3.
const epochsEveryMs = 3000;
const waitSeconds = 8;

const main = document.querySelector("main");
const rates = new Rates();
const past = new History();
/** @type {string | undefined} */
let lastAnswered;
/** @type {any[] | undefined} */
let epochs;

/** @type {(tone: string, word: string, notice?: string) => void} */
function announce(tone, word, notice = "") {
  byId("pulse").className = `badge ${tone}`;
  show(byId("pulse"), word);
  show(byId("notice"), ...(notice ? [notice] : []));
}

/** @param {panels.Job} job */
function showJob(job) {
  if (!panels.isKnown(job)) rates.forget();
  const flows = rates.update(job.members, performance.now());
  const totals = panels.totalsOf(job);
  document.title = `${job.job} · Varve`;
  show(byId("job"), job.job);
  const figures = { rates: flows, totals, atLeast: panels.atLeast(job), rateAtLeast: rates.isPartial ? "≥ " : panels.atLeast(job) };
  show(byId("summary"), ...panels.summary(job, figures));
  show(byId("history"), ...drawHistory(past.update(job.history, Date.parse(job.at)), Date.parse(job.at)));
  const unfolded = new Set([...document.querySelectorAll("details[open]")].map((details) => details.dataset.steps));
  show(byId("graph"), ...drawGraph(job.graph, figures, unfolded));
  show(byId("members"), ...panels.members(job));
  show(byId("time"), panels.eventTime(job));
  show(byId("state"), panels.stateSizes(job, totals));
  show(byId("letter-count"), panels.letterCount(job, totals));
  show(byId("letters"), ...panels.deadLetters(job));
  offerNodes(job.graph);
  lastAnswered = job.at;
  main.hidden = false;
  main.classList.remove("stale");
  announce(...verdictOn(job));
}

/** @param {string} reason */
function showStale(reason) {
  rates.forget();
  main.classList.add("stale");
  announce("bad", "Stale", `${lastAnswered ? `These figures are stale, from ${utc(lastAnswered)}` : "There are no figures yet"}: ${reason}. Trying again.`);
}

/** @param {string} reason */
function showEpochs(reason) {
  const isKnown = epochs && (epochs.length || !reason);
  const warning = reason && html("p", { class: "warn" }, `${isKnown ? "This list is stale" : "The epochs are not known"}: ${reason}`);
  show(byId("epochs"), ...[warning, isKnown && panels.epochs(epochs)].filter(Boolean));
}

/** @param {string} text */
function takeEpochs(text) {
  epochs = parseExactly(text).reverse();
  offerEpochs(epochs);
  showEpochs("");
}

/** @type {Promise<void> | undefined} */
let signingIn;

/** @returns {Promise<void>} settles once a token has been typed */
function signIn() {
  return (signingIn ??= new Promise((resolve) => {
    byId("token-error").textContent = token.get() ? "The member refused that token." : "";
    token.forget();
    announce("warn", "Locked");
    main.hidden = true;
    byId("sign-in").hidden = false;
    byId("token").focus();
    byId("sign-in").onsubmit = (event) => {
      event.preventDefault();
      const typed = byId("token").value.trim();
      if (!/^[!-~]+$/.test(typed)) {
        byId("token-error").textContent = "A token is printable ASCII, without spaces.";
        return;
      }
      token.set(typed);
      byId("token").value = "";
      byId("sign-in").hidden = true;
      signingIn = undefined;
      resolve();
    };
  }));
}

/**
 * Asks again only after each answer, so that a slow member never has a queue of polls.
 * @param {string} path
 * @param {number} everyMs
 * @param {(text: string) => void} take
 * @param {(reason: string) => void} fail
 */
async function poll(path, everyMs, take, fail) {
  for (;;) {
    await signingIn;
    const sent = token.get();
    const { status, text, error } = await get(path, waitSeconds);
    if (signingIn || sent !== token.get()) continue;
    if (status === 401) {
      await signIn();
      continue;
    }
    try {
      if (error) fail(error);
      else take(text);
    } catch (failure) {
      console.error(failure);
      fail("the answer could not be read");
    }
    await new Promise((resolve) => setTimeout(resolve, error ? statusEveryMs : everyMs));
  }
}

poll("v1/status", statusEveryMs, (text) => showJob(JSON.parse(text)), showStale);
poll("v1/epochs", epochsEveryMs, takeEpochs, showEpochs);
