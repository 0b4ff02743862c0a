// What the policies file says of one policy.

import { element, isolated, joined, withAttributes } from "./dom.js";
import { count, exactDuration } from "./format.js";
import { pathOf, urlOf } from "./server.js";

/** @type {(name: string, ...text: Content[]) => HTMLElement} */
const line = (name, ...text) => element("li", isolated(name), ": ", text);

/** @type {(title: string, lines: Content[], otherwise?: string) => Content} */
const section = (title, lines, otherwise = "None.") => [
  element("h4", title),
  lines.some(Boolean) ? element("ul", lines) : element("p.note", otherwise),
];

/** @param {LimitView[] | null} limits */
function rulesOf(limits) {
  const rules = limits?.map(({ name, rule }) => [isolated(name), " ", element("code", rule)]);
  return rules ? joined(rules, ", ") : "the policy's own limits";
}

/** @param {ReplacementView[] | null} replacements */
const linesOf = (replacements) => (replacements ?? []).map(({ name, limits }) => line(name, rulesOf(limits)));

/** @param {LimitView} limit */
function describeLimit({ name, rule, unit, per, isDurable }) {
  const traits = [unit && ["counts ", isolated(unit)], per && ["for each ", isolated(per)], isDurable && "durable"];
  return line(name, joined([element("code", rule), ...traits], ", "));
}

/** @type {(policy: string, limit: string) => HTMLElement} */
function downloadsOf(policy, limit) {
  const links = Object.entries({ false: "open window", true: "last closed window" }).map(([previous, text]) => {
    const href = urlOf(`${pathOf("v1/usage", policy)}?${new URLSearchParams({ limit, previous })}`);
    return withAttributes(element("a", text), { href, download: "" });
  });
  return line(limit, joined(links, ", "));
}

/** @type {(policy: string, definition: PolicyView) => Content} */
export function describeDefinition(
  policy,
  { limits, bansMs, plans, overrides, moreOverrides, anonymous, exempt, moreExempt },
) {
  const bans = bansMs && line("After a denial", `a ban of ${bansMs.map(exactDuration).join(", then ")}`);
  const exemptions = [...(exempt ?? []).map(isolated), moreExempt > 0 && `and ${count(moreExempt)} more`];
  const downloads = limits.filter(({ isMetered }) => isMetered).map(({ name }) => downloadsOf(policy, name));
  return [
    section("Limits", [...limits.map(describeLimit), bans]),
    section("Plans", linesOf(plans)),
    section("Overrides", [
      ...linesOf(overrides),
      moreOverrides > 0 && element("li", `And ${count(moreOverrides)} more.`),
      exemptions.some(Boolean) && line("Exempt", joined(exemptions, ", ")),
      anonymous && line("Clients known only by address", rulesOf(anonymous)),
    ]),
    section("Usage, as CSV", downloads, "Usage is kept only for a limit that is durable and has a calendar window."),
  ];
}
