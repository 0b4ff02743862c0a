// A subject's use by day, under each of its metered limits.

import { element, isolated, keyed, withAttributes } from "./dom.js";
import { count, exact } from "./format.js";
import { get, messageOf, pathOf } from "./server.js";

// A subject with many per values has many rows, so they are not read at every refresh.
const rereadMs = 15_000;

/** @typedef {{used: number, askedAt: number, use?: UseByDay, failure?: string}} Reading */

/**
 * Each look-up's readings, by subject and limit.
 * @type {WeakMap<Fields, Map<string, Reading>>}
 */
const readings = new WeakMap();

/** @type {(limit: LimitStatus, subject: FoundSubject, lookup: Lookup) => Reading} */
function readingOf({ name, used }, subject, { search, redraw }) {
  const ofLookup = readings.get(search) ?? new Map();
  readings.set(search, ofLookup);
  const key = `${name} ${subject.id}`;
  const last = ofLookup.get(key);
  if (last && last.used === used && performance.now() - last.askedAt < rereadMs) return last;
  const reading = { ...last, used, askedAt: performance.now() };
  ofLookup.set(key, reading);
  get(pathOf("dashboard/days", subject.policy), `${subject.query}&${new URLSearchParams({ limit: name })}`)
    .then((use) => Object.assign(reading, { use, failure: "" }))
    .catch((error) => Object.assign(reading, { failure: messageOf(error) }))
    .then(redraw);
  return reading;
}

/** @type {(subject: FoundSubject, lookup: Lookup) => Content} */
export function describeDays(subject, lookup) {
  const metered = subject.standing.limits.filter(({ name }) => subject.metered?.includes(name));
  return metered.map((limit) => {
    const scope = [limit.unit && isolated(limit.unit), limit.per && [" over every ", isolated(limit.per)]];
    const title = element("h4", "Use of ", isolated(limit.name), " by day ", element("small", scope));
    return keyed(`days ${limit.name}`, element("div", title, chart(readingOf(limit, subject, lookup))));
  });
}

/** @param {Reading} reading */
function chart({ use, failure }) {
  if (failure) return element("p.note", `It could not be read: ${failure}.`);
  if (!use) return element("p.note", "Loading.");
  const { days } = use;
  if (!days) return element("p.note", "There is too much of it for a chart. Export it instead.");
  const peak = Math.max(1, ...days.map(({ used }) => used));
  const columns = days.map(({ date, used }) => {
    const column = element("div");
    column.style.height = used > 0 ? `max(2px, ${(100 * used) / peak}%)` : "0";
    return withAttributes(element("div", column), { title: `${date}: ${exact(used)}` });
  });
  const summary = days.filter(({ used }) => used !== 0).map(({ date, used }) => `${date}: ${exact(used)}`);
  const total = days.reduce((sum, { used }) => sum + used, 0);
  const labels = [days[0].date, `${exact(total)} in all`, "today"];
  return element(
    "div.chart",
    element("div.y", element("span", count(peak)), element("span", "0")),
    withAttributes(element("div.columns", columns), { role: "img", "aria-label": summary.join(". ") || "No use" }),
    element(
      "div.x",
      labels.map((label) => element("span", label)),
    ),
  );
}
