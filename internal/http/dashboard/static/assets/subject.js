import { button, element, form, input, isConfirmed, isolated, keyed, nameOf, select } from "./dom.js";
import { duration, exact, fromNow, moment } from "./format.js";
import { routeOf } from "./server.js";
import { describeUse, nextCall } from "./use.js";

const titleOf = ({ label, policy }) => [nameOf(label), " under ", isolated(policy)];

const joined = (parts, separator) => parts.map((part, i) => [i > 0 && separator, part]);

export function describeSubject(subject, context) {
  const { id, standing } = subject;
  const change = (route, parameters, texts, query = subject.query) =>
    context.change(routeOf(route, subject.policy), { query, title: () => titleOf(subject) }, parameters, texts);
  // Of a choice that is given twice, the server takes the first.
  const choose = (fields) => context.refine({ [id]: `${new URLSearchParams(fields)}&${context.search[id] ?? ""}` });
  const mayChange = context.mayWrite && !standing.exempt;
  return keyed(id, element("section.found",
    element("h3", nameOf(subject.label),
      element("small", subject.isAnonymous ? "address under " : "under ", isolated(subject.policy)),
      standing.plan && element("span.pill", "plan ", isolated(standing.plan)), verdictOf(subject)),
    element("p", standing.line ? describeLine(standing.line) : explain(subject)),
    standing.stored && !standing.exempt && subject.plans && !standing.plan && describeCallPlan(subject, choose),
    standing.stored && keyed("limits", element("div.limits", standing.limits.map((limit) => describeLimit(limit, subject, choose, mayChange && change)))),
    describeTerms(subject, context.mayWrite && change),
    mayChange && subject.plans && planForm(subject, change),
    mayChange && standing.stored && [grantForm(subject, change), resetButton(change)]));
}

const exhaustedIn = (standing) => standing.limits.filter((limit) => limit.wait_ms !== 0 && !limit.left_out);

function verdictOf({ standing, isShadow }) {
  const verdict = (standing.ban_ms > 0 && "banned") || (standing.stored && exhaustedIn(standing).length > 0 && "blocked");
  return verdict && (isShadow ? element("span.pill.warn", `would be ${verdict}, not enforced`) : element("span.pill.bad", verdict));
}

const describeLine = ({ waiting, longest_ms, paused_ms }) => [
  paused_ms > 0 && `It is paused, and the pause ends ${fromNow(paused_ms)}. `,
  waiting > 0 && `${exact(waiting)} ${waiting === 1 ? "call is" : "calls are"} waiting in line, for up to ${duration(longest_ms)} so far.`,
];

const perValueOf = (per, pers) => ["the ", isolated(per), " ", nameOf(pers[per].label)];

// explain says whether the subject is blocked, why, and until when.
function explain({ standing, isShadow, pers }) {
  if (standing.exempt) return "It is exempt, so it always passes.";
  if (!standing.stored) return "Nothing is stored for it under this policy. If it is spelt so, it has no limit in use, and is not banned.";
  const exhausted = exhaustedIn(standing);
  const waits = [standing.ban_ms, ...exhausted.map((limit) => limit.wait_ms)];
  const named = ({ name, per }) => [isolated(name), per && [" for ", perValueOf(per, pers)]];
  const open = standing.limits.filter((limit) => !exhausted.includes(limit));
  const byUnit = Map.groupBy(open.filter(({ unit, per, used }) => unit && !per && used > 0), ({ unit }) => unit);
  const conditions = [
    ...[...byUnit].map(([unit, limits]) => [`it needs at most ${exact(Math.min(...limits.map(({ remaining }) => remaining)))} `, isolated(unit)]),
    ...open.filter(({ per }) => per).map(({ name, per }) => ["its ", isolated(per), " has not used up ", isolated(name)]),
  ];
  return [
    isShadow && "The policy is in shadow mode, so every call passes. If it were enforced: ",
    standing.ban_ms > 0 && `It is banned after a denial, and the ban ends ${fromNow(standing.ban_ms)}. `,
    exhausted.length > 0 && ["It has used up ", joined(exhausted.map(named), " and "), ". "],
    nextCall(waits.includes(-1) ? -1 : Math.max(...waits)),
    conditions.length > 0 && [", if ", joined(conditions, ", and ")], ".",
  ];
}

// The server does not remember the plan that a call names, so only the reader can say which it is.
function describeCallPlan({ plans, callPlan }, choose) {
  return keyed("call-plan", element("div",
    element("p", callPlan ? ["This view is for calls that name the plan ", isolated(callPlan), "."]
      : "This view assumes that its calls name no plan. Calls that name one get that plan's rules, and may fare differently."),
    form(choose, select("View it for calls that name", "plan", [["", "No plan"], ...plans.map((plan) => [plan, plan])]), element("button.quiet", "View"))));
}

function sourceOf(source) {
  const [, kind, name] = source.match(/^(plan|for) (.*)/s) ?? [];
  if (kind) return [kind === "plan" ? ", from the plan " : ", for ", isolated(name)];
  return { assigned: ", assigned", anonymous: ", for addresses" }[source];
}

function describeLimit(limit, subject, choose, change) {
  const { per } = limit;
  const value = subject.pers[per];
  const named = () => perValueOf(per, subject.pers);
  const title = [isolated(limit.name), value && [" for ", named()], " ",
    element("small", element("code", limit.rule), limit.unit && [" ", isolated(limit.unit)], sourceOf(limit.source), limit.granted > 0 && `, and ${exact(limit.granted)} granted`)];
  const clear = () => change("reset", {}, [["What ", named(), " had spent was cleared."], ["Nothing was spent by ", named(), "."]], `${subject.query}&${value.query}`);
  return keyed(limit.name, element("div",
    limit.left_out ? element("div.use", title) : describeUse(title, limit.limit, limit, subject.standing.ban_ms > 0),
    per && form(choose,
      input(element("span", "It is counted for each ", isolated(per), `. Show ${value ? "another" : "one"}:`), { name: `per[${per}]`, maxlength: 1024 }),
      element("button.quiet", "Show"),
      change && limit.used > 0 && button("button.quiet", ["Clear this ", isolated(per), " only"], clear))));
}

// describeTerms lists the assignments and grants. change is false for a user who may not end them.
function describeTerms(subject, change) {
  const { assignments, grants } = subject.standing;
  const perOf = (term) => subject.standing.limits.find(({ name }) => name === term.limit)?.per;
  const about = ({ kind, limit, per }) => JSON.stringify([kind, limit, per]);
  // An assignment that ends lies over the one that does not, and to unassign ends both.
  const hasTwin = (term) => assignments.some((other) => other !== term && about(other) === about(term));
  const endingOf = (term) => (!term.per || perOf(term)) && { [term.kind]: term.limit || true, ...(term.per && { [`per[${perOf(term)}]`]: term.per }) };
  const item = (what, term, ending) => element("li",
    element("div.row", element("div", what, term.per && [" for ", nameOf(term.per)], term.ignored && [" ", element("span.pill.warn", "ignored: it no longer fits the policy")]),
      element("span", change && ending && button("button.quiet", hasTwin(term) ? "End both" : "End", () => change("unassign", ending, ["The assignment was ended.", "It had already ended."])))),
    element("small", "By the user ", isolated(term.by), ` on ${moment(term.at_ms)}`, term.until_ms > 0 && `, until ${moment(term.until_ms)}`, term.note && [": ", isolated(term.note)]));
  const assigned = ({ kind, limit, value }) =>
    ({ plan: ["Plan ", isolated(value)], cycle: `Months start on day ${value}`, limit: [isolated(limit), " ", element("code", value)] })[kind];
  const takeBack = () => isConfirmed("Take back all the grants of ", titleOf(subject), "?") &&
    change("unassign", { grants: true }, ["The grants were taken back.", "They had already ended."]);
  return assignments.length + grants.length > 0 && keyed("terms", element("div", element("h4", "Assignments and grants"),
    element("ul.terms",
      assignments.map((a) => keyed(`${about(a)} ${a.until_ms}`, item(assigned(a), a, endingOf(a)))),
      grants.map((grant) => item([`${exact(grant.amount)} more of `, isolated(grant.limit), grant.credit && `, as credit with ${exact(grant.used ?? 0)} used`], grant))),
    change && grants.length > 0 && button("button.quiet", "Take back the grants", takeBack)));
}

const noteInput = () => input("Note", { name: "note", maxlength: 256 });

function planForm({ plans }, change) {
  const submit = async (fields, made) => (await change("assign", fields, [["The plan is now ", isolated(fields.plan), "."]])) && made.reset();
  return keyed("plan", form(submit, select("Plan", "plan", [["", "Choose one"], ...plans.map((plan) => [plan, plan])], { required: "" }), noteInput(), element("button", "Change the plan")));
}

// unconfirmed has the id of each grant that is not yet known to be made, so that a second click or a retry grants nothing more.
const unconfirmed = new Map();

function grantForm({ policy, query, standing }, change) {
  const fixed = standing.limits.filter((limit) => /^\s*fixed/i.test(limit.rule));
  const submit = async (fields, made) => {
    const grant = JSON.stringify([policy, query, fields.limit, fields.amount]);
    if (!unconfirmed.has(grant)) unconfirmed.set(grant, `page-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`);
    const texts = [[`${exact(Number(fields.amount))} more of `, isolated(fields.limit), " was granted."], "That had already been granted."];
    if (!(await change("grant", { ...fields, id: unconfirmed.get(grant) }, texts))) return;
    unconfirmed.delete(grant);
    made.reset();
  };
  return fixed.length > 0 && keyed("grant", form(submit,
    select("Limit", "limit", fixed.map(({ name }) => [name, name])), input("Amount", { name: "amount", type: "number", min: 1, required: "" }), noteInput(), element("button", "Grant")));
}

function resetButton(change) {
  const reset = () => change("reset", {}, ["What it had spent was reset, and any ban lifted.", "There was nothing to reset."]);
  return keyed("reset", element("div", button("button.denied", "Reset the whole subject", reset)));
}
