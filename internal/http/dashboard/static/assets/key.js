import { button, element, form, input, isConfirmed, keyed, nameOf } from "./dom.js";
import { fromNow } from "./format.js";
import { describeUse } from "./use.js";

const ruleExamples = { token: "10 1/s", leaky: "10 1/s", lease: "3 30s" };

export function describeKey(key, context) {
  const isLimiter = key.type === "ratelimit";
  const database = key.db > 0 && ` in database ${key.db}`;
  const target = { query: key.query, title: () => [nameOf(key.label), database] };
  // A limiter's key only starts afresh, but another kind may be data, so that asks first.
  const remove = () => (isLimiter || isConfirmed(`Delete the ${key.type} `, target.title(), "?")) &&
    context.change("dashboard/reset", target, {}, [isLimiter ? "The key was reset." : "The key was deleted.", "The key had already gone, so nothing was changed."]);
  return keyed(key.query, element("section.found",
    element("h3", nameOf(key.label), element("small", `${isLimiter ? key.algorithm : key.type} key`, database),
      key.use && key.use.wait_ms !== 0 && element("span.pill.bad", "blocked")),
    isLimiter ? describeLimiter(key, context) : element("p", key.lifeMs < 0 ? "It does not expire." : `It expires ${fromNow(key.lifeMs)}.`),
    context.mayWrite && element("div", button("button.denied", isLimiter ? "Reset" : "Delete", remove))));
}

// A key does not keep its limit, which comes with each call.
function describeLimiter({ use, limit, lifeMs, algorithm }, { search, refine }) {
  return [
    use ? describeUse(search.rule ? "By the limit given below" : "By the limit of a recent call", limit, use)
      : element("p", `Part of its limit is spent, and all is free ${fromNow(lifeMs)}. No recent call is remembered, so give its limit to see what is left.`),
    (!use || search.rule) && form(refine,
      input("The two numbers after the key in its calls", { name: "rule", placeholder: ruleExamples[algorithm] ?? "100 1m" }), element("button.quiet", "Show")),
  ];
}
