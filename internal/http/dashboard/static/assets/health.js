import { bar, byId, element, fact } from "./dom.js";
import { fill } from "./fill.js";
import { bytes, count, duration } from "./format.js";

/** @typedef {[Tone, Content]} Alert */

const partitions = 256;
const reloadShownMs = 60_000;

/** @param {ServerNode} node */
const isNearlyFull = (node) => node.maxMemoryBytes > 0 && node.memoryBytes > 0.9 * node.maxMemoryBytes;

/** @type {(tone: Tone, ...texts: Content[]) => Alert[]} */
const alerts = (tone, ...texts) => texts.filter(Boolean).map((text) => [tone, text]);

/** @type {(overview: Overview) => Alert[]} */
export function alertsOf({ nodes, cluster }) {
  if (cluster?.hasNoQuorum) {
    return alerts("bad", "There is no quorum: this node reaches no majority of the cluster, so it serves nothing.");
  }
  const reloadedMs = Math.min(...nodes.map((node) => node.reloadedMs || reloadShownMs));
  const unprotected = nodes.length > 1 ? (cluster?.unprotected ?? 0) : 0;
  return [
    ...alerts("bad", cluster?.problem && `Not every key can be served: ${cluster.problem}.`),
    ...alerts("warn", unprotected > 0 && `${unprotected} of ${partitions} partitions have no replica.`),
    ...nodes.flatMap(alertsOfNode),
    ...alerts("good", reloadedMs < reloadShownMs && `New policies came into force ${ago(reloadedMs)}.`),
  ];
}

/** @param {number} ms */
const ago = (ms) => `${duration(Math.max(1000, ms))} ago`;

/** @type {(node: ServerNode) => Alert[]} */
function alertsOfNode(node) {
  const who = node.name ? `The node ${node.name}` : "The server";
  const stale = "has a policies file that was refused. The old policies are in force, and its log says why";
  return [
    ...alerts(node.name ? "warn" : "bad", node.problem && `${who} is out of service: ${node.problem}.`),
    ...alerts("bad", node.storage?.error && `${who} cannot save its state: ${node.storage.error}.`),
    ...alerts(
      "warn",
      node.hasStalePolicies && `${who} ${stale}.`,
      node.hasOtherPolicies && `${who} has a policies file that differs from the policies in force.`,
      isNearlyFull(node) && `${who} is at its memory bound, or near it.`,
      ...(node.fillers ?? []).map((filler) => `${who} is being filled by ${describeFiller(filler)}.`),
    ),
  ];
}

/** @param {Filler} filler */
function describeFiller({ user, policy, subject, refusals }) {
  const calls = `the user ${user}${policy && ` under the policy ${policy}`}${subject && `, for ${subject}`}`;
  if (refusals > 0) return `${calls}. ${count(refusals)} of those calls have been refused`;
  return `${calls}. Those calls' new keys are evicted first`;
}

const summaries = { bad: "Failing", warn: "Needs a look", good: "Healthy" };

/**
 * The header, which is always in view, sums them up in a word or two. Given those, it also dims the figures as old.
 * @type {(all: Alert[], staleness?: string) => void}
 */
export function showAlerts(all, staleness) {
  const tones = new Set(all.map(([tone]) => tone));
  const worst = (tones.has("bad") && "bad") || (tones.has("warn") && "warn") || "good";
  byId("health").className = `pill ${worst}`;
  fill("health", staleness ?? summaries[worst]);
  document.body.classList.toggle("stale", Boolean(staleness) && worst === "bad");
  byId("alerts").hidden = all.length === 0;
  fill(
    "alerts",
    all.map(([tone, text]) => element(`li.${tone}`, text)),
  );
}

/** @param {Cluster} cluster */
function describePartitions({ hasNoQuorum, unserved, unprotected, moving }) {
  const served = `${partitions - unserved} of ${partitions} partitions served`;
  return hasNoQuorum ? `no quorum, ${served}` : `${served}, ${partitions - unprotected} replicated, ${moving} moving`;
}

/** @param {Overview} overview */
export function showNodes({ nodes, cluster }) {
  fill("partitions", cluster && describePartitions(cluster));
  fill("nodes", nodes.map(describeNode));
}

/** @param {ServerNode} node */
function describeNode(node) {
  const isWell = node.state === "up" && !node.hasOtherPolicies && !node.hasStalePolicies;
  const tone = (node.problem && "bad") || (isWell ? "good" : "warn");
  const heading = element(
    "h3",
    node.name,
    element(`span.pill.${tone}`, node.state, node.hasOtherPolicies && ", with other policies"),
    element("small", node.isLeader && "leader, ", `owns ${node.primaries} partitions, replicates ${node.replicas}`),
  );
  return element("div.node", node.name && heading, node.version && factsOf(node));
}

/** @param {ServerNode} node */
function factsOf(node) {
  const { storage, memoryBytes, maxMemoryBytes } = node;
  const saved = storage && `${bytes(storage.bytes)}, lag ${(storage.lagMs / 1000).toFixed(1)} s`;
  const fullness = bar(memoryBytes / maxMemoryBytes, isNearlyFull(node) ? "warn" : "allowed");
  return element(
    "dl.facts",
    fact("Keys", count(node.keys)),
    fact("Memory of keys", bytes(memoryBytes), maxMemoryBytes > 0 && [` of ${bytes(maxMemoryBytes)}`, fullness]),
    fact("Evictions", count(node.evictions)),
    fact("Storage", storage?.error ? "Failing" : (saved ?? "In memory only")),
    fact("Connections", count(node.connections)),
    fact("Up for", duration(1000 * Math.max(1, node.uptimeSeconds))),
    node.reloadedMs > 0 && fact("Policies changed", ago(node.reloadedMs)),
  );
}
