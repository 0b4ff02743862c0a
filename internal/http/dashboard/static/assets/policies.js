import { element, fill, isolated, keyed, withAttributes, withHandlers } from "./dom.js";
import { count, exactDuration, percent } from "./format.js";
import { get, routeOf, urlOf } from "./server.js";

// The page stays quick however many policies there are: it shows the busiest.
const maxPolicies = 50;

const headings = { allowed: "Allowed", denied: "Denied", wouldDeny: "Would deny" };

// opened has the definition of each policy whose details are open: null until that has come.
const opened = new Map();
let latest;

const total = (policy, outcome) => [...policy.limits, policy.others].reduce((n, counts) => n + (counts[outcome] ?? 0), 0);

const decisions = (policy) => Object.keys(headings).reduce((n, outcome) => n + total(policy, outcome), 0);

export function showPolicies(policies) {
  latest = policies;
  draw();
  for (const name of opened.keys()) loadDefinition(name);
}

async function loadDefinition(name) {
  const definition = await get("dashboard/policy", { name }).catch(({ message }) => ({ error: message }));
  if (opened.has(name)) opened.set(name, definition);
  draw();
}

function draw() {
  if (!latest) {
    fill("policies", element("p.note", "None. Start the server with --policies FILE to give limits names, and to try one in shadow mode."));
    return;
  }
  const left = latest.length - maxPolicies;
  const shown = left > 0 ? latest.toSorted((a, b) => decisions(b) - decisions(a)).slice(0, maxPolicies) : latest;
  fill("policies", shown.map(describePolicy), left > 0 && element("p.note", `And ${count(left)} that are less busy.`));
}

function describePolicy(policy) {
  // What was counted before shadow was turned on or off keeps its column.
  const present = policy.isShadow ? "wouldDeny" : "denied";
  const refusals = ["denied", "wouldDeny"].filter((outcome) => outcome === present || total(policy, outcome) > 0);
  const shares = refusals.map((outcome) => `${percent(total(policy, outcome) / decisions(policy))} ${outcome === "denied" ? "denied" : "would be denied"}`);
  const heading = (text, scope) => withAttributes(element("th", text), { scope });
  const row = (label, counts) => element("tr", heading(label, "row"), element("td", count(counts.allowed)),
    refusals.map((outcome) => element(counts[outcome] ? `td.${outcome}` : "td", count(counts[outcome]))));
  const ontoggle = ({ target }) => {
    if (!target.open) return opened.delete(policy.name);
    opened.set(policy.name, null);
    return loadDefinition(policy.name);
  };
  return keyed(policy.name, element("div.policy",
    element("h3", isolated(policy.name), policy.isShadow && element("span.pill.warn", "shadow"), element("small", shares.join(", "))),
    element("table",
      element("thead", element("tr", ["Limit that bound", ...["allowed", ...refusals].map((outcome) => headings[outcome])].map((text) => heading(text, "col")))),
      element("tbody",
        policy.limits.map((limit) => row([isolated(limit.name), " ", element("small", element("code", limit.text))], limit)),
        Object.keys(policy.others).length > 0 && row(element("small", "exempt or banned"), policy.others))),
    withHandlers(element("details", element("summary", "Plans, overrides and usage"), describeDefinition(policy.name, opened.get(policy.name))), { ontoggle })));
}

function describeDefinition(policy, definition) {
  if (!definition || definition.error) return element("p.note", definition?.error ?? "Loading.");
  const { limits, bansMs, plans, overrides, moreOverrides, anonymous, exempt, moreExempt } = definition;
  const line = (name, ...text) => element("li", isolated(name), ": ", text);
  const rules = (some) => some?.map((limit, i) => [i > 0 && ", ", isolated(limit.name), " ", element("code", limit.rule)]) ?? "the policy's own limits";
  const section = (title, lines, otherwise) => [element("h4", title), lines?.length > 0 ? element("ul", lines) : element("p.note", otherwise)];
  const traits = ({ unit, per, isDurable }) => [unit && [", counts ", isolated(unit)], per && [", for each ", isolated(per)], isDurable && ", durable"];
  const download = (limit, text, previous) =>
    withAttributes(element("a", text), { href: urlOf(`${routeOf("usage", policy)}?${new URLSearchParams({ limit: limit.name, previous })}`), download: "" });
  return [
    section("Limits", [...limits.map((limit) => line(limit.name, element("code", limit.rule), traits(limit))), bansMs && line("After a denial", `a ban of ${bansMs.map(exactDuration).join(", then ")}`)]),
    section("Plans", plans?.map((plan) => line(plan.name, rules(plan.limits))), "None."),
    section("Overrides", [
      ...(overrides ?? []).map((override) => line(override.name, rules(override.limits))),
      moreOverrides > 0 && element("li", `And ${count(moreOverrides)} more.`),
      exempt?.length > 0 && line("Exempt", exempt.map((pattern, i) => [i > 0 && ", ", isolated(pattern)]), moreExempt > 0 && `, and ${count(moreExempt)} more`),
      anonymous && line("Clients known only by address", rules(anonymous)),
    ].filter(Boolean), "None."),
    section("Usage, as CSV", limits.filter((limit) => limit.isMetered).map((limit) => line(limit.name, download(limit, "open window", false), ", ", download(limit, "last closed window", true))),
      "Usage is kept only for a limit that is durable and has a calendar window."),
  ];
}
