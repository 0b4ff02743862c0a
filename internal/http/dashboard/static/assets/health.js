import { bar, byId, element, fact, fill, setText } from "./dom.js";
import { bytes, count, duration } from "./format.js";

const isNearlyFull = (node) => node.maxMemoryBytes > 0 && node.memoryBytes > 0.9 * node.maxMemoryBytes;

// alertsOf returns pairs of a tone and a sentence.
export function alertsOf({ nodes, cluster }) {
  const alerts = [
    cluster?.problem && ["bad", `Not every key can be served: ${cluster.problem}.`],
    cluster?.unprotected > 0 && nodes.length > 1 && ["warn", `${cluster.unprotected} of 256 partitions have no replica.`],
  ];
  for (const node of nodes) {
    const who = node.name ? `The node ${node.name}` : "The server";
    alerts.push(
      node.problem && [cluster ? "warn" : "bad", `${who} is out of service: ${node.problem}.`],
      node.storage?.error && ["bad", `${who} cannot save its state: ${node.storage.error}.`],
      node.hasStalePolicies && ["warn", `${who} has a mistake in its policies file. The old policies are in force; its log names the line.`],
      isNearlyFull(node) && ["warn", `${who} is at its memory bound, or near it.`],
      ...(node.fillers ?? []).map((filler) => ["warn", `${who} is being filled by ${describeFiller(filler)}.`]));
  }
  return alerts.filter(Boolean);
}

function describeFiller({ user, policy, subject, refusals }) {
  const calls = `the user ${user}${policy && ` under the policy ${policy}`}${subject && `, for ${subject}`}`;
  return `${calls}. ${refusals > 0 ? `${count(refusals)} of those calls have been refused` : "Those calls' new keys are evicted first"}`;
}

// showAlerts sums them up in a word or two, unless it is given those.
export function showAlerts(alerts, summary) {
  const worst = ["bad", "warn"].find((tone) => alerts.some(([each]) => each === tone)) ?? "good";
  byId("health").className = `pill ${worst}`;
  setText("health", summary ?? { good: "Healthy", warn: "Needs a look", bad: "Failing" }[worst]);
  byId("alerts").hidden = alerts.length === 0;
  fill("alerts", alerts.map(([tone, text]) => element(`li.${tone}`, text)));
}

export function showNodes({ nodes, cluster }) {
  setText("partitions", cluster ? `${256 - cluster.unserved} of 256 partitions served, ${256 - cluster.unprotected} replicated, ${cluster.moving} moving` : "");
  fill("nodes", nodes.map(describeNode));
}

function describeNode(node) {
  const tone = node.problem ? "bad" : { up: "good", leaving: "warn", down: "bad" }[node.state];
  const storage = node.storage && (node.storage.error ? "Failing" : `${bytes(node.storage.bytes)}, lag ${(node.storage.lagMs / 1000).toFixed(1)} s`);
  return element("div.node",
    node.name && element("h3", node.name, element(`span.pill.${tone}`, node.state),
      element("small", node.isLeader && "leader, ", `owns ${node.primaries} partitions, replicates ${node.replicas}`)),
    node.version && element("dl.facts",
      fact("Keys", count(node.keys)),
      fact("Memory of keys", bytes(node.memoryBytes), node.maxMemoryBytes > 0 && ` of ${bytes(node.maxMemoryBytes)}`,
        node.maxMemoryBytes > 0 && bar(node.memoryBytes / node.maxMemoryBytes, isNearlyFull(node) ? "warn" : "allowed")),
      fact("Evictions", count(node.evictions)),
      fact("Storage", storage ?? "In memory only"),
      fact("Connections", count(node.connections)),
      fact("Up for", duration(1000 * Math.max(2, node.uptimeSeconds)))));
}
