// Counters move only at commits, which may be a second apart, so a rate spans several polls.
const spanMs = 3500;

/** @typedef {{in: number, out: number}} Flow */
/** @typedef {{at: number, commits: number, nodes: Map<string, Flow>}} Sample */

/** Rates compares each member only with itself, because its counters start and end with it. */
export class Rates {
  /** @type {Map<string, Sample[]>} */
  #history = new Map();
  /** Says that the last rates leave out a member that had been seen only once. */
  isPartial = false;

  /**
   * @param {any[]} members as /v1/status gives them
   * @param {number} at in milliseconds
   * @returns {Map<string, Flow>} rows a second by node; empty until a member has been seen twice
   */
  update(members, at) {
    const history = new Map();
    const rates = new Map();
    for (const { id, status } of members.filter((member) => member.status)) {
      const now = { at, commits: status.commits.count, nodes: new Map([...status.nodes, ...(status.steps ?? [])].map((node) => [node.node, node])) };
      const earlier = this.#history.get(id) ?? [];
      const kept = earlier.length && continues(earlier.at(-1), now) ? earlier.filter((s) => s === earlier.at(-1) || at - s.at < spanMs) : [];
      history.set(id, [...kept, now]);
      for (const [name, then] of kept[0]?.nodes ?? []) {
        const perSecond = (side) => (rates.get(name)?.[side] ?? 0) + ((now.nodes.get(name)[side] - then[side]) * 1000) / (at - kept[0].at);
        rates.set(name, { in: perSecond("in"), out: perSecond("out") });
      }
    }
    this.#history = history;
    this.isPartial = [...history.values()].some((samples) => samples.length < 2);
    return rates;
  }

  forget() {
    this.#history.clear();
  }
}

/**
 * A counter that fell shows a restart under the same id.
 * @type {(then: Sample, now: Sample) => boolean}
 */
const continues = (then, now) =>
  now.at > then.at && now.commits >= then.commits &&
  [...then.nodes].every(([name, node]) => now.nodes.get(name)?.in >= node.in && now.nodes.get(name).out >= node.out);
