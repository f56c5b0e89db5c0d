import { counted } from "./format.js";
import { lagOf, partitionsOf, stalled, versions } from "./panels.js";

/**
 * Names the worst that is wrong with the job, or with what is known of it.
 * @param {import("./panels.js").Job} job
 * @returns {[tone: string, word: string, notice?: string]}
 */
export function verdictOn(job) {
  if (job.outage) return ["bad", "Kafka is unreachable", `This member cannot reach Kafka, so the figures are unknown or old: ${job.error}`];
  if (job.error) return ["warn", "Incomplete", `These figures may lack other members: ${job.error}`];
  const silent = job.members.filter((member) => !member.status).length;
  const where = (test) => job.members.flatMap((member) => member.status?.partitions ?? []).filter(test).map((each) => each.partition).sort((a, b) => a - b);
  const stuck = where(stalled);
  // A partition's first lag takes a moment.
  const unseen = where((each) => !each.loading && lagOf(each) === undefined && Date.parse(job.at) - Date.parse(each.since) > 10_000);
  const problem = job.members.map((member) => member.status?.problem).find(Boolean);
  const notes = [
    job.rebalancing && "The group is rebalancing.",
    silent && `These figures leave out ${counted(silent, "member")} that gave no answer.`,
    job.unreported.length && `Nothing is known of ${partitionsOf(job.unreported)}.`,
    stuck.length && `Input waits and none is being committed in ${partitionsOf(stuck)}.`,
    unseen.length && `The lag of ${partitionsOf(unseen)} is not known.`,
    problem && `A member says: ${problem}`,
  ].filter(Boolean).join(" ");
  if (stuck.length) return ["bad", "Stalled", notes];
  if (notes) return ["warn", job.rebalancing ? "Rebalancing" : "Incomplete", notes];
  const running = versions(job);
  if (running.length > 1) return ["warn", "Mixed versions", `Members run ${running.length} versions: ${running.join(", ")}. Unless a deploy is under way, stop those that should not run.`];
  return ["good", "Live"];
}
