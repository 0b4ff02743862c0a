import { byId, element, fieldById, isolated, nameOf, options } from "./dom.js";
import { fill } from "./fill.js";
import { duration } from "./format.js";
import { describeKey } from "./key.js";
import { makeChange } from "./outcome.js";
import { get, messageOf } from "./server.js";
import { describeSubject } from "./subject.js";

const slowAfterMs = 3000;

const open = {
  /** @type {Fields | null} */
  search: null,
  /** @type {Findings | null} */
  findings: null,
  answeredAt: 0,
  failure: "",
  /** @type {{since: number} | null} The request whose answer will be shown. Any earlier one is out of date. */
  awaited: null,
};

/** @type {Viewer | undefined} */
let viewer;

/** @param {Overview} overview */
export function prepareLookup(overview) {
  const isFirst = !viewer;
  viewer = overview.viewer;
  const policies = (overview.policies ?? []).map(({ name }) => [name, `Policy ${name}`]);
  fill("policy", options([["", "All policies and keys"], ...policies]));
  if (isFirst && history.state) show(history.state);
}

/** @param {Fields} search is kept in the history and not in the address, since a name may be an API key */
function lookUp(search) {
  history.pushState(search, "");
  show(search);
}

/** @param {Fields | null} search */
function show(search) {
  Object.assign(open, { search, findings: null, failure: "", awaited: null });
  fieldById("name").value = search?.name ?? "";
  fieldById("policy").value = search?.policy ?? "";
  byId("finding").replaceChildren(); // with anything that was typed for another subject
  showLookupAge();
  load();
}

/** @param {Name} name */
export function pick({ text, isCut }) {
  lookUp({ name: isCut ? `${text}…` : text, policy: "" });
  byId("finding").focus({ preventScroll: true });
  byId("lookup").scrollIntoView({ block: "nearest" });
}

// A request is left to finish, or one that is slower than the refreshes would never be shown.
export function refreshLookup() {
  if (!open.awaited) load();
}

async function load() {
  if (!open.search) return;
  const request = { since: performance.now() };
  open.awaited = request;
  const answer = await get("dashboard/search", new URLSearchParams(open.search)).then(
    (findings) => ({ findings, answeredAt: performance.now(), failure: "" }),
    (error) => ({ failure: messageOf(error) }),
  );
  if (request !== open.awaited) return;
  Object.assign(open, answer, { awaited: null });
  draw();
  showLookupAge();
}

export function showLookupAge() {
  const isSlow = open.awaited && performance.now() - open.awaited.since > slowAfterMs;
  const cause = open.failure || (isSlow && "the server has not answered yet");
  const age = duration(Math.max(1000, performance.now() - open.answeredAt));
  const state = open.findings ? `This is ${age} old, and could not be brought up to date` : "The look-up failed";
  fill("lookup-error", cause && (open.findings || open.failure ? `${state}: ${cause}.` : "Waiting for the server."));
}

function draw() {
  const { search, findings } = open;
  if (!search || !findings || !viewer) return;
  const subjects = findings.subjects ?? [];
  // A refresh keeps to the per values that are shown, so that a button never comes to mean another.
  for (const { id, choices } of subjects) if (choices) search[id] = choices;
  /** @type {Lookup} */
  const lookup = {
    search,
    mayWrite: viewer.mayWrite,
    redraw: draw,
    change: (pressed, change) => makeChange(pressed, change, load),
    refine(parameters) {
      history.replaceState(Object.assign(search, parameters), "");
      load();
    },
  };
  const views = [
    ...subjects.map((subject) => describeSubject(subject, lookup)),
    ...(findings.keys ?? []).map((key) => describeKey(key, lookup)),
  ];
  const readOnly = ", who may only read. To reset, change a plan or grant takes the write role.";
  const note = !viewer.mayWrite && element("p.note", "You are logged in as ", isolated(viewer.name), readOnly);
  fill("finding", views.length > 0 ? [views, note] : describeNothing(search.name, findings, viewer));
}

/** @type {(name: string, findings: Findings, viewer: Viewer) => Content} */
function describeNothing(name, { mayBeCut }, { mayWrite }) {
  if (mayBeCut) {
    return element("p", "A list keeps only the first 256 bytes of a name. Paste the whole name above to look it up.");
  }
  const hasPolicies = byId("policy").children.length > 1;
  const meaning = ", as a key or under any policy. If it is spelt so, it has no limit in use, and is not banned.";
  return [
    element("p", "Nothing is stored for ", nameOf(name), meaning),
    mayWrite && hasPolicies && element("p.note", "To give it a plan, choose its policy above."),
  ];
}

byId("lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp({ name: fieldById("name").value, policy: fieldById("policy").value });
});
addEventListener("popstate", ({ state }) => show(state));
