import { bar, byId, element, fact, request } from "./dom.js";
import { duration, exact } from "./format.js";

let mayReset = false;
// latest is the look-up whose answer is wanted, should two be under way.
let latest;

const show = (...parts) => byId("finding").replaceChildren(...parts.flat().filter(Boolean));

export function prepareLookup(overview) {
  mayReset = overview.mayReset;
  const select = byId("policy");
  const names = ["", ...(overview.policies ?? []).map((policy) => policy.name)];
  if (names.join("\n") !== [...select.options].map((option) => option.value).join("\n")) {
    const chosen = select.value;
    select.replaceChildren(...names.map((name) => new Option(name ? `Policy ${name}` : "Keys", name, false, name === chosen)));
    showFields();
  }
}

function showFields() {
  byId("db-field").hidden = byId("policy").value !== "";
  byId("anonymous-field").hidden = byId("policy").value === "";
}

export function pick({ text, policy, db, isAnonymous }) {
  [byId("name").value, byId("policy").value, byId("db").value, byId("anonymous").checked] = [text, policy, db, isAnonymous];
  showFields();
  byId("lookup").requestSubmit();
  byId("finding").focus();
}

async function lookUp(target, news) {
  latest = target;
  try {
    const finding = await request(`lookup?${new URLSearchParams(target)}`);
    if (latest !== target) return;
    const isThere = target.policy ? !finding.isExempt : finding.type !== "none";
    show(
      element("h3", element("bdi.name", target.name || '""'), news && element("span.pill.good", news),
        finding.banMs > 0 && element("span.pill.bad", `banned for ${duration(finding.banMs)}`)),
      target.policy ? describeSubject(finding) : describeKey(finding),
      isThere && mayReset && resetButton(target, finding));
  } catch (error) {
    show(element("p.bad", error.message));
  }
}

function describeKey({ type, fields = [] }) {
  if (type === "none") return element("p", "No such key: its whole limit is free.");
  const readable = ([name, value]) => {
    if (name === "ttl_ms") return fact("expires in", value < 0 ? "never" : duration(Number(value)));
    return name.endsWith("_ms") ? fact(name.slice(0, -3).replaceAll("_", " "), new Date(Number(value)).toLocaleString()) : fact(name, value);
  };
  return element("dl.facts", type !== "ratelimit" && fact("type", type), fields.map(readable));
}

function describeSubject({ isExempt, limits = [] }) {
  if (isExempt) return element("p", "Exempt: it always passes.");
  return limits.map((limit) => element("div",
    element("div.row", element("bdi", limit.name), element("small", element("code", limit.text)),
      element("span", `${exact(limit.remaining)} of ${exact(limit.limit)} left`)),
    bar(1 - limit.remaining / limit.limit, limit.remaining > 0 ? "allowed" : "denied"),
    limit.resetMs > 0 && element("small", `All free in ${duration(limit.resetMs)}`)));
}

// A limiter's key only starts afresh, but another kind may be data, so that asks first.
function resetButton(target, { type = "ratelimit" }) {
  const button = element("button.denied", type === "ratelimit" ? "Reset" : "Delete");
  button.id = "reset";
  button.addEventListener("click", async () => {
    if (type !== "ratelimit" && !confirm(`Delete this ${type}?`)) return;
    byId("finding").focus();
    try {
      await request(`reset?${new URLSearchParams(target)}`, { method: "POST", headers: { "X-Requested-With": "dashboard" } });
      await lookUp(target, "reset");
    } catch (error) {
      show(element("p.bad", error.message));
    }
  });
  return button;
}

byId("policy").addEventListener("change", showFields);
byId("lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  const policy = byId("policy").value;
  lookUp({ name: byId("name").value, policy, db: policy ? 0 : byId("db").value, anonymous: byId("anonymous").checked });
});
