import { describeDefinition } from "./definition.js";
import { button, byId, element, fieldById, isolated, keyed, withAttributes } from "./dom.js";
import { fill } from "./fill.js";
import { count, percent } from "./format.js";
import { get, messageOf } from "./server.js";

// The page stays quick however many policies there are: it starts with the busiest.
const pageLength = 50;

const headings = { allowed: "Allowed", denied: "Denied", wouldDeny: "Would deny" };

/**
 * The definition of each policy whose details are open, or a text in its place.
 * @type {Map<string, PolicyView | string>}
 */
const opened = new Map();
/** @type {Policy[]} */
let latest = [];
let shownAtMost = pageLength;

/** @type {(policy: Policy, verdict: Verdict) => number} */
const total = (policy, verdict) =>
  [...policy.limits, policy.others].reduce((n, counts) => n + (counts[verdict] ?? 0), 0);

/** @param {Policy} policy */
const decisions = (policy) => total(policy, "allowed") + total(policy, "denied") + total(policy, "wouldDeny");

/** @param {Policy[] | null} policies */
export function showPolicies(policies) {
  latest = policies ?? [];
  draw();
  for (const name of opened.keys()) loadDefinition(name);
}

/** @param {string} name */
async function loadDefinition(name) {
  /** @type {PolicyView | string} */
  const definition = await get("dashboard/policy", new URLSearchParams({ name })).catch(messageOf);
  if (opened.has(name)) opened.set(name, definition);
  draw();
}

function draw() {
  const isLong = latest.length > pageLength;
  byId("policy-search").hidden = !isLong;
  if (latest.length === 0) {
    const advice = "Start the server with --policies FILE to give limits names, and to try one in shadow mode.";
    fill("policies", element("p.note", `None. ${advice}`));
    return;
  }
  const wanted = isLong ? fieldById("policy-filter").value.trim().toLowerCase() : "";
  const matches = latest.filter(({ name }) => name.toLowerCase().includes(wanted));
  if (isLong) matches.sort((a, b) => decisions(b) - decisions(a));
  const more = button("button.quiet", `Show more: ${count(matches.length - shownAtMost)} are less busy`, () => {
    shownAtMost += pageLength;
    draw();
  });
  fill(
    "policies",
    matches.slice(0, shownAtMost).map(describePolicy),
    matches.length > shownAtMost && more,
    matches.length === 0 && element("p.note", "No policy has that in its name."),
  );
}

/** @param {Policy} policy */
function describePolicy(policy) {
  // What was counted before shadow was turned on or off keeps its column.
  const present = policy.isShadow ? "wouldDeny" : "denied";
  const refusals = /** @type {const} */ (["denied", "wouldDeny"]).filter((v) => v === present || total(policy, v) > 0);
  const shares = refusals.map((verdict) => {
    return `${percent(total(policy, verdict) / decisions(policy))} ${verdict === "denied" ? "denied" : "would be denied"}`;
  });
  const shadow = policy.isShadow && element("span.pill.warn", "shadow");
  const heading = element("h3", isolated(policy.name), shadow, element("small", shares.join(", ")));
  return keyed(
    policy.name,
    element("div.policy", heading, tableOf(policy, ["allowed", ...refusals]), detailsOf(policy.name)),
  );
}

/** @type {(policy: Policy, verdicts: Verdict[]) => HTMLElement} */
function tableOf({ limits, others }, verdicts) {
  /** @type {(text: Content, scope: string) => HTMLElement} */
  const heading = (text, scope) => withAttributes(element("th", text), { scope });
  /** @type {(label: Content, counts: Counts) => HTMLElement} */
  const row = (label, counts) => {
    const cells = verdicts.map((verdict) => element(counts[verdict] ? `td.${verdict}` : "td", count(counts[verdict])));
    return element("tr", heading(label, "row"), cells);
  };
  const columns = ["Limit that bound", ...verdicts.map((verdict) => headings[verdict])].map((text) =>
    heading(text, "col"),
  );
  const rows = limits.map((limit) =>
    row([isolated(limit.name), " ", element("small", element("code", limit.text))], limit),
  );
  if (Object.keys(others).length > 0) rows.push(row(element("small", "exempt, banned or waiting"), others));
  return element("table", element("thead", element("tr", columns)), element("tbody", rows));
}

/** @param {string} policy */
function detailsOf(policy) {
  const definition = opened.get(policy) ?? "Loading.";
  const content =
    typeof definition === "string" ? element("p.note", definition) : describeDefinition(policy, definition);
  const details = element("details", element("summary", "Plans, overrides and usage"), content);
  details.ontoggle = ({ newState }) => {
    opened.delete(policy);
    if (newState !== "open") return;
    opened.set(policy, "Loading.");
    loadDefinition(policy);
  };
  return details;
}

byId("policy-filter").addEventListener("input", draw);
