import { bar, element, fill, withAttributes } from "./dom.js";
import { count, duration, percent } from "./format.js";

export function showHeaviest(id, names, tone, onPick) {
  const item = (name) => {
    const scope = name.policy || (name.db > 0 && `database ${name.db}`);
    const text = withAttributes(element("bdi.name", name.text || '""', name.isCut && "…"), { title: name.text });
    const button = element("button", element("div.row", text, scope && element("small", scope), element("span", count(name.count))), bar(name.count / names[0].count, tone));
    button.disabled = name.isCut;
    button.addEventListener("click", () => onPick(name));
    return element("li", button);
  };
  fill(id, names ? element("ol.ranking", names.map(item)) : element("p.note", "None."));
}

// The page stays quick however many policies there are: it shows the busiest.
const maxPolicies = 50;

const total = (policy, outcome) => [...policy.limits, policy.others].reduce((n, counts) => n + (counts[outcome] ?? 0), 0);

const decisions = (policy) => total(policy, "allowed") + total(policy, "denied") + total(policy, "wouldDeny");

export function showPolicies(policies) {
  if (!policies) {
    fill("policies", element("p.note", "None. Start the server with --policies FILE to give limits names, and to try one in shadow mode."));
    return;
  }
  const left = policies.length - maxPolicies;
  const shown = left > 0 ? policies.toSorted((a, b) => decisions(b) - decisions(a)).slice(0, maxPolicies) : policies;
  fill("policies", shown.map(describePolicy), left > 0 && element("p.note", `And ${count(left)} that are less busy.`));
}

function describePolicy(policy) {
  const refusal = policy.isShadow ? "wouldDeny" : "denied";
  const heading = (text, scope) => withAttributes(element("th", text), { scope });
  const row = (label, counts) => element("tr", heading(label, "row"), element("td", count(counts.allowed)),
    element(counts[refusal] ? `td.${refusal}` : "td", count(counts[refusal])));
  return element("div.policy",
    element("h3", element("bdi", policy.name), policy.isShadow && element("span.pill.warn", "shadow"),
      element("small", `${percent(total(policy, refusal) / decisions(policy))} ${policy.isShadow ? "would be denied" : "denied"}`,
        policy.banMs > 0 && `, bans for ${duration(policy.banMs)}`)),
    element("table",
      element("thead", element("tr", ["Limit that bound", "Allowed", policy.isShadow ? "Would deny" : "Denied"].map((text) => heading(text, "col")))),
      element("tbody",
        policy.limits.map((limit) => row([element("bdi", limit.name), " ", element("small", element("code", limit.text))], limit)),
        Object.keys(policy.others).length > 0 && row(element("small", "exempt or banned"), policy.others))));
}
