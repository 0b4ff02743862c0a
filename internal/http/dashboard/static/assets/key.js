import { button, element, form, input, isConfirmed, keyed, nameOf } from "./dom.js";
import { fromNow } from "./format.js";
import { post } from "./server.js";
import { costForm, denies, describeCall, describeLine, describeUse, forecast } from "./use.js";

/** @type {Fields} */
const ruleExamples = { token: "10 1/s", leaky: "10 1/s", lease: "3 30s" };

/** @type {(key: FoundKey, lookup: Lookup) => HTMLElement} */
export function describeKey(key, lookup) {
  const isLimiter = key.algorithm !== "";
  const database = key.db > 0 && ` in database ${key.db}`;
  const title = () => [nameOf(key.label), database];
  /** @param {Element} pressed */
  const remove = (pressed) => {
    // A limiter's key only starts afresh, but another kind may be data.
    if (!isLimiter && !isConfirmed(`Delete the ${key.type} `, title(), "?")) return;
    lookup.change(pressed, {
      title,
      send: () => post("dashboard/delete", key.query),
      ifChanged: isLimiter ? "The key was reset." : "The key was deleted.",
      ifUnchanged: "The key had already gone, so nothing was changed.",
    });
  };
  const kind = element("small", `${isLimiter ? key.algorithm : key.type} key`, database);
  const life = key.lifeMs < 0 ? "It does not expire." : `It expires ${fromNow(key.lifeMs)}.`;
  const view = element(
    "section.found",
    element("h3", nameOf(key.label), kind, key.use && denies(key.use) && element("span.pill.bad", "blocked")),
    isLimiter ? describeLimiter(key, lookup) : element("p", life),
    describeLine(key.line),
    lookup.mayWrite &&
      key.type !== "none" &&
      keyed("remove", element("div.actions", button("button.denied", isLimiter ? "Reset" : "Delete", remove))),
  );
  return keyed(key.query, view);
}

/**
 * A key does not keep its limit, which comes with each call.
 * @type {(key: FoundKey, lookup: Lookup) => Content}
 */
function describeLimiter({ use, limit, lifeMs, algorithm, call, line }, lookup) {
  const { search, refine } = lookup;
  const field = { name: "rule", placeholder: ruleExamples[algorithm] ?? "100 1m" };
  const ruleForm = form(
    refine,
    input("The two numbers after the key in its calls", field),
    element("button.quiet", "Show"),
  );
  if (!use) {
    const advice = "No recent call is remembered, so give its limit to see what is left.";
    return [element("p", `Part of its limit is spent, and all is free ${fromNow(lifeMs)}. ${advice}`), ruleForm];
  }
  return [
    element("p", forecast(describeCall(call, lookup), [use], line), "."),
    !call && costForm(lookup),
    describeUse(search.rule ? "By the limit given below" : "By the limit of its latest call", limit, use),
    search.rule && ruleForm,
  ];
}
