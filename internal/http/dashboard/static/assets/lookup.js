import { byId, element, fill, isolated, nameOf, options, setText } from "./dom.js";
import { describeKey } from "./key.js";
import { get, post, ServerError } from "./server.js";
import { describeSubject } from "./subject.js";

// search has the parameters of the look-up that is open.
let search = null;
// awaited is the request whose answer will be shown, until that comes. Any earlier one is out of date.
let awaited = null;
let user = { name: "", mayWrite: false };

export function prepareLookup(overview) {
  user = { name: overview.user, mayWrite: overview.mayReset };
  fill("policy", options([["", "All policies and keys"], ...(overview.policies ?? []).map(({ name }) => [name, `Policy ${name}`])]));
}

function open(parameters) {
  search = parameters;
  showOutcome("");
  setText("lookup-error", "");
  byId("finding").replaceChildren(); // with anything that was typed for another subject
  load();
}

export function pick({ text, isCut }) {
  [byId("name").value, byId("policy").value] = [text, ""];
  open(isCut ? null : { name: text, policy: "" });
  if (isCut) fill("finding", element("p", "This name is over 256 bytes long, and the list keeps only its start. Paste the whole name above to look it up."));
  byId("finding").focus({ preventScroll: true });
  byId("lookup").scrollIntoView({ block: "nearest" });
}

// refreshLookup lets a request finish, or one that is slower than the refreshes would never be shown.
export function refreshLookup() {
  if (!awaited) load();
}

async function load() {
  const request = search && get("dashboard/search", search);
  awaited = request;
  if (!request) return;
  const show = await request.then((findings) => () => showFindings(findings), (error) => () => showFailure(error));
  if (request !== awaited) return;
  awaited = null;
  show();
}

function showFailure({ message }) {
  setText("lookup-error", `${byId("finding").hasChildNodes() ? "This could not be brought up to date" : "The look-up failed"}: ${message}.`);
}

function showOutcome(tone, ...sentence) {
  byId("outcome").className = tone;
  fill("outcome", sentence);
}

// actions are what the view of a key or a subject can do.
const actions = {
  refine(parameters) {
    Object.assign(search, parameters);
    load();
  },
  // change takes a text for each outcome, and resolves to whether the server took it.
  // The outcome names its target, since another may be on show by then.
  async change(path, { query, title }, parameters, [ifChanged, ifNot]) {
    const report = (tone, text) => showOutcome(tone, title(), ": ", text);
    try {
      const { changed, wasThere } = await post(path, query, parameters);
      report(...((changed ?? wasThere) ? ["good", ifChanged] : ["warn", ifNot]));
      return true;
    } catch (error) {
      const isCertain = error instanceof ServerError && error.status < 500;
      report("bad", `${isCertain ? "Nothing was changed" : "That may or may not have been done"}: ${error.message}.`);
      return false;
    } finally {
      load();
    }
  },
};

function showFindings({ keys, subjects }) {
  setText("lookup-error", "");
  // A refresh keeps to the per values that are shown, so that a button never comes to mean another.
  for (const { id, choices } of subjects ?? []) if (choices) search[id] = choices;
  const context = { ...actions, search, mayWrite: user.mayWrite };
  const views = [...(subjects ?? []).map((subject) => describeSubject(subject, context)), ...(keys ?? []).map((key) => describeKey(key, context))];
  fill("finding", views,
    views.length === 0 && element("p", "Nothing is stored for ", nameOf(search.name),
      ", as a key or under any policy. If it is spelt so, it has no limit in use, and is not banned."),
    views.length === 0 && user.mayWrite && byId("policy").length > 1 && element("p.note", "To give it a plan, choose its policy above."),
    views.length > 0 && !user.mayWrite && element("p.note", "You are logged in as ", isolated(user.name), ", who may only read. To reset, change a plan or grant takes the write role."));
}

byId("lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  open({ name: byId("name").value, policy: byId("policy").value });
});
