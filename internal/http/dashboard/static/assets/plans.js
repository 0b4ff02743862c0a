// A subject's assignments. Each change says what it saw, so the server refuses it if a colleague came first,
// and each can be undone by the change that leads back.

import { button, element, form, isolated, keyed, select } from "./dom.js";
import { moment } from "./format.js";
import { endOf, lastDayInput, noteInput, postAbout, termList, termRow, titleOf } from "./terms.js";

/** @typedef {Pick<Assignment, "kind" | "limit" | "per">} Thing */

/** @param {Thing} thing */
const keyOf = ({ kind, limit, per }) => JSON.stringify([kind, limit, per]);

/** @type {(thing: Thing, subject: FoundSubject) => Assignment[]} */
const assignmentsOf = (thing, { standing }) => standing.assignments.filter((other) => keyOf(other) === keyOf(thing));

/** @type {(thing: Thing, subject: FoundSubject) => string | undefined} */
const perNameOf = ({ limit }, { standing }) => standing.limits.find(({ name }) => name === limit)?.per;

/** @param {Assigned} assigned */
const isLive = ({ until_ms }) => until_ms === 0 || until_ms > Date.now();

/** @type {(subject: FoundSubject, thing: Thing, seen: Assigned[], wanted: Assigned[], ifChanged: Content) => Change} */
function swap(subject, thing, seen, wanted, ifChanged) {
  const { kind, limit, per: perValue } = thing;
  const body = { kind, limit, perValue, per: perValue && perNameOf(thing, subject), seen, wanted };
  return {
    title: titleOf(subject),
    send: () => postAbout(subject, "dashboard/swap", JSON.stringify(body)),
    ifChanged,
    ifUnchanged: "That was already so.",
    undo: () => ({
      ...swap(subject, thing, wanted.filter(isLive), seen.filter(isLive), "The change was undone."),
      undo: undefined,
    }),
  };
}

/** @param {Assignment} assignment */
function describeValue({ kind, limit, value }) {
  if (kind === "limit") return [isolated(limit), " ", element("code", value)];
  return kind === "plan" ? ["Plan ", isolated(value)] : `Months start on day ${value}`;
}

/** @type {(subject: FoundSubject, lookup: Lookup) => Content} */
export function describeAssignments(subject, lookup) {
  const rows = subject.standing.assignments.map((assignment) => {
    const seen = assignmentsOf(assignment, subject);
    const others = seen.filter((other) => other !== assignment);
    /** @param {Element} pressed */
    const end = (pressed) =>
      lookup.change(pressed, swap(subject, assignment, seen, others, [describeValue(assignment), " was ended."]));
    const mayEnd = lookup.mayWrite && (!assignment.per || perNameOf(assignment, subject));
    const isCovered = assignment.until_ms === 0 && others.length > 0;
    const what = [describeValue(assignment), isCovered && `, after ${moment(others[0].until_ms)}`];
    const key = `${keyOf(assignment)} ${assignment.at_ms} ${assignment.until_ms}`;
    return termRow(key, what, assignment, mayEnd && button("button.quiet", "End", end));
  });
  return termList("Assignments", rows);
}

/** @type {(subject: FoundSubject, lookup: Lookup) => Content} */
export function planForm(subject, lookup) {
  if (!subject.plans) return null;
  /** @type {Thing} */
  const thing = { kind: "plan", limit: "" };
  const seen = assignmentsOf(thing, subject);
  const trial = seen.find(({ until_ms }) => until_ms !== 0);
  const replaced = () => trial && ["the plan ", isolated(trial.value), ` until ${moment(trial.until_ms)}.`];
  /** @type {(fields: Fields, shown: HTMLFormElement) => Promise<void>} */
  const submit = async ({ plan, lastDay, note }, shown) => {
    const added = { value: plan, until_ms: endOf(lastDay), note };
    // A plan that ends lies over the one that does not, which then applies again.
    const kept = seen.filter(({ until_ms }) => until_ms === 0 && added.until_ms !== 0);
    const text = ["The plan was changed to ", isolated(plan), lastDay && ` until ${moment(added.until_ms)}`, "."];
    const change = swap(subject, thing, seen, [...kept, added], [text, trial && [" That replaced ", replaced()]]);
    if (await lookup.change(shown, change)) shown.reset();
  };
  const choices = [["", "Choose one"], ...subject.plans.map((plan) => [plan, plan])];
  const fields = [
    select("Plan", choices, { name: "plan", required: "" }),
    lastDayInput("Last day, if it ends"),
    noteInput(),
  ];
  const warning = trial && element("p.note", "This replaces ", replaced());
  return keyed("plan", form(submit, fields, element("button", "Change the plan"), warning));
}
