import { describeDays } from "./days.js";
import { button, element, form, input, isolated, keyed, nameOf, select } from "./dom.js";
import { exact } from "./format.js";
import { describeCredit, describeGrants, grantForm } from "./grants.js";
import { describeAssignments, planForm } from "./plans.js";
import { postAbout, titleOf } from "./terms.js";
import { costForm, describeLine, describeUse } from "./use.js";
import { explain, isKnown, perValueOf, verdictOf } from "./verdict.js";

/** @type {(subject: FoundSubject, lookup: Lookup) => HTMLElement} */
export function describeSubject(subject, lookup) {
  const { standing } = subject;
  const mayChange = lookup.mayWrite && !standing.exempt;
  const limits = standing.limits.map((limit) => describeLimit(limit, subject, lookup));
  const heading = element(
    "h3",
    nameOf(subject.label),
    element("small", subject.isAnonymous ? "address under " : "under ", isolated(subject.policy)),
    standing.plan && element("span.pill", "plan ", isolated(standing.plan)),
    verdictOf(subject),
  );
  const view = element(
    "section.found",
    heading,
    element("p", explain(subject, lookup)),
    standing.stored && !standing.exempt && !standing.call && costForm(lookup),
    standing.stored && !standing.exempt && !standing.plan && describeCallPlan(subject, lookup),
    isKnown(standing) && keyed("limits", element("div.limits", limits)),
    describeLine(standing.line),
    standing.stored && describeDays(subject, lookup),
    describeAssignments(subject, lookup),
    mayChange && planForm(subject, lookup),
    describeGrants(subject, lookup),
    mayChange && isKnown(standing) && grantForm(subject, lookup),
    mayChange && (standing.stored || standing.line) && resetButton(subject, lookup),
  );
  return keyed(subject.id, view);
}

/**
 * Of a choice that is given twice, the server takes the first.
 * @type {(subject: FoundSubject, lookup: Lookup) => (fields: Fields) => void}
 */
function chooser({ id }, { refine, search }) {
  return (fields) => refine({ [id]: `${new URLSearchParams(fields)}&${search[id] ?? ""}` });
}

/** @type {(subject: FoundSubject, lookup: Lookup) => Content} */
function describeCallPlan(subject, lookup) {
  const { plans, callPlan, standing } = subject;
  if (!plans) return null;
  const view = [
    "This view is for calls that name ",
    callPlan ? ["the plan ", isolated(callPlan)] : "no plan",
    standing.call?.plan === callPlan ? ", as its latest did." : ". Others get other rules, and may fare differently.",
  ];
  const choices = [["", "No plan"], ...plans.map((plan) => [plan, plan])];
  const field = select("View it for calls that name", choices, { name: "plan" });
  const choose = form(chooser(subject, lookup), field, element("button.quiet", "View"));
  return keyed("call-plan", element("div", element("p", view), choose));
}

/** @param {string} source */
function sourceOf(source) {
  const [, kind, name] = source.match(/^(plan|for) (.*)/s) ?? [];
  if (kind) return [kind === "plan" ? ", from the plan " : ", for ", isolated(name)];
  return { assigned: ", assigned", anonymous: ", for addresses" }[source];
}

/** @type {(limit: LimitStatus, subject: FoundSubject, lookup: Lookup) => HTMLElement} */
function describeLimit(limit, subject, lookup) {
  const title = [
    isolated(limit.name),
    Object.hasOwn(subject.pers, limit.per) && [" for ", perValueOf(limit.per, subject)],
    " ",
    element(
      "small",
      element("code", limit.rule),
      limit.unit && [" ", isolated(limit.unit)],
      sourceOf(limit.source),
      limit.granted > 0 && `, and ${exact(limit.granted)} granted`,
    ),
  ];
  const use = limit.left_out ? element("div.use", title) : describeUse(title, limit.limit, limit);
  return keyed(
    limit.name,
    element("div", use, describeCredit(limit, subject), limit.per && perForm(limit, subject, lookup)),
  );
}

/** @type {(limit: LimitStatus, subject: FoundSubject, lookup: Lookup) => HTMLElement} */
function perForm({ per, used, left_out: isLeftOut }, subject, lookup) {
  /** @param {Element} pressed */
  const clear = (pressed) =>
    lookup.change(pressed, {
      title: titleOf(subject),
      send: () => postAbout({ ...subject, query: `${subject.query}&${subject.pers[per].query}` }, "v1/reset"),
      ifChanged: ["What ", perValueOf(per, subject), " had spent was cleared."],
      ifUnchanged: ["Nothing was spent by ", perValueOf(per, subject), "."],
    });
  const label = element("span", "It is counted for each ", isolated(per), `. Show ${isLeftOut ? "one" : "another"}:`);
  return form(
    chooser(subject, lookup),
    input(label, { name: `per[${per}]`, maxlength: "1024" }),
    element("button.quiet", "Show"),
    lookup.mayWrite && used > 0 && button("button.quiet", ["Clear this ", isolated(per), " only"], clear),
  );
}

/** @type {(subject: FoundSubject, lookup: Lookup) => HTMLElement} */
function resetButton(subject, lookup) {
  /** @param {Element} pressed */
  const reset = (pressed) =>
    lookup.change(pressed, {
      title: titleOf(subject),
      send: () => postAbout(subject, "v1/reset"),
      ifChanged: "What it had spent was reset, and any ban lifted.",
      ifUnchanged: "There was nothing to reset.",
    });
  return keyed("reset", element("div.actions", button("button.denied", "Reset the whole subject", reset)));
}
