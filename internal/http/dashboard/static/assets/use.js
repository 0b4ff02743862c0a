import { bar, element, form, input, isolated, joined, keyed, nameOf } from "./dom.js";
import { duration, exact, fromNow } from "./format.js";

/** @param {Use} use */
export const denies = (use) => use.wait_ms !== 0 && !use.delayed;

/** @type {(title: Content, limit: number, use: Use) => HTMLElement} */
export function describeUse(title, limit, use) {
  const figures = `${exact(use.used)} spent, ${exact(use.remaining)} of ${exact(limit)} left`;
  return element(
    "div.use",
    element("div.row", element("div", title), element("span", figures)),
    bar(limit > 0 ? use.used / limit : 1, denies(use) ? "denied" : "allowed"),
    use.used > 0 && element("small", `All is free ${fromNow(use.reset_ms)}.`),
  );
}

/**
 * This names the call that the waits are for. If the server remembers none, that has the cost which the reader gave.
 * @type {(call: RecentCall | null | undefined, lookup: Lookup) => Content}
 */
export function describeCall(call, { search }) {
  if (!call) return `Its latest call is not remembered. One that costs ${exact(Number(search.cost || 1))}`;
  const units = Object.entries(call.units).map(([unit, amount]) => [`${exact(Number(amount))} `, isolated(unit)]);
  const needs = [call.cost !== "1" && `a cost of ${exact(Number(call.cost))}`, ...units].filter(Boolean);
  return needs.length > 0 ? ["A call like its latest, with ", joined(needs, " and "), ","] : "The next call";
}

/** @param {Lookup} lookup */
export function costForm({ refine }) {
  const field = input("What its calls cost", { name: "cost", type: "number", min: "1", max: "1e15", required: "" });
  return keyed("cost", form(refine, field, element("button.quiet", "Answer for that")));
}

/**
 * This says when the next call passes, by all that may hold it back, in a sentence with no end.
 * @type {(call: Content, uses: Use[], line: LineStatus | null | undefined, banMs?: number) => Content}
 */
export function forecast(call, uses, line, banMs = 0) {
  const waits = uses.filter(denies).map((use) => use.wait_ms);
  if (waits.includes(-1)) return [call, " can never pass"];
  const waitMs = Math.max(banMs, line?.paused_ms ?? 0, ...waits);
  if (line?.waiting) return "A new call goes behind those in line, unless its priority is better";
  if (waitMs > 0) return [call, ` passes ${fromNow(waitMs)}`];
  const delayed = uses.find((use) => use.delayed);
  return [call, " passes now", delayed && `, with a delay of ${duration(delayed.wait_ms)}`];
}

/** @param {LineStatus | null | undefined} line */
export function describeLine(line) {
  if (!line?.waiting) return null;
  const calls = line.calls ?? [];
  const rows = calls.map(({ id, user, share, priority, waited_ms }) => {
    const traits = [["by ", isolated(user)], share && ["share ", nameOf(share)], `priority ${priority}`];
    const who = element("div", nameOf(id), " ", element("small", joined(traits, ", ")));
    return element("div.row", who, element("span", `for ${duration(waited_ms)}`));
  });
  return element(
    "div.terms",
    element("h4", `${exact(line.waiting)} ${line.waiting === 1 ? "call is" : "calls are"} waiting in line`),
    rows,
    line.waiting > calls.length && element("p.note", `And ${exact(line.waiting - calls.length)} that came later.`),
  );
}
