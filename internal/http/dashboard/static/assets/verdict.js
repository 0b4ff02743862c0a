// Whether a subject is blocked, why, and until when.

import { element, isolated, joined, nameOf } from "./dom.js";
import { exact, fromNow } from "./format.js";
import { denies, describeCall, forecast } from "./use.js";

/** @type {(per: string, subject: FoundSubject) => Content} */
export const perValueOf = (per, { pers }) => ["the ", isolated(per), " ", nameOf(pers[per].label)];

/** @param {SubjectStatus} standing */
export const isKnown = ({ stored, line, call }) => stored || Boolean(line || call);

/** @param {SubjectStatus} standing */
const limitsMetBy = (standing) => standing.limits.filter((limit) => !limit.left_out);

/** @param {FoundSubject} subject */
export function verdictOf({ standing, isShadow }) {
  const verdict =
    (standing.ban_ms > 0 && "banned") ||
    (standing.line?.paused_ms && "paused") ||
    (isKnown(standing) && limitsMetBy(standing).some(denies) && "blocked");
  if (!verdict) return null;
  return isShadow ? element("span.pill.warn", `would be ${verdict}, not enforced`) : element("span.pill.bad", verdict);
}

/** @type {(subject: FoundSubject, lookup: Lookup) => Content} */
export function explain(subject, lookup) {
  const { standing, isShadow } = subject;
  const { call, line, ban_ms: banMs } = standing;
  if (standing.exempt) return "It is exempt, so it always passes.";
  if (!isKnown(standing)) {
    return "Nothing is stored for it under this policy. If it is spelt so, it has no limit in use, and is not banned.";
  }
  const exhausted = limitsMetBy(standing).filter(denies);
  const names = exhausted.map(({ name, per }) => [isolated(name), per && [" for ", perValueOf(per, subject)]]);
  const hasSome = exhausted.some(({ remaining }) => remaining > 0);
  const neverPasses = exhausted.some(({ wait_ms }) => wait_ms === -1);
  const isHeldBack = banMs > 0 || exhausted.length > 0 || line;
  return [
    isShadow && "The policy is in shadow mode, so every call passes. If it were enforced: ",
    banMs > 0 && `It is banned after a denial, and the ban ends ${fromNow(banMs)}. `,
    line && line.paused_ms > 0 && `It is paused, and the pause ends ${fromNow(line.paused_ms)}. `,
    exhausted.length > 0 && [hasSome ? "It has too little left of " : "It has used up ", joined(names, " and "), ". "],
    forecast(describeCall(call, lookup), limitsMetBy(standing), line, banMs),
    !line?.waiting &&
      !neverPasses &&
      perConditions(standing.limits.filter((limit) => limit.per && !exhausted.includes(limit))),
    ".",
    !isHeldBack && describeRoom(standing),
  ];
}

/** @param {LimitStatus[]} limits */
function perConditions(limits) {
  const conditions = limits.map(({ name, per }) => ["its ", isolated(per), " has not used up ", isolated(name)]);
  return conditions.length > 0 && [", if ", joined(conditions, ", and ")];
}

/**
 * This gives the most that one call may need, by the tightest limit of each unit.
 * @param {SubjectStatus} standing
 */
function describeRoom({ limits, call }) {
  const costMayVary = call?.cost !== "1";
  const priced = limits.filter(({ unit, rule }) => unit || (costMayVary && !/^\s*concurrent/i.test(rule)));
  const room = [...Map.groupBy(priced, ({ unit }) => unit)].map(([unit, ofUnit]) => {
    const most = exact(Math.min(...ofUnit.map(({ remaining }) => remaining)));
    return unit ? [`${most} `, isolated(unit)] : `a cost of ${most}`;
  });
  return room.length > 0 && [" There is room now for at most ", joined(room, " and "), "."];
}
