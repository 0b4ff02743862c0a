// What assignments and grants have in common.

import { element, input, isolated, keyed, nameOf } from "./dom.js";
import { moment } from "./format.js";
import { pathOf, post } from "./server.js";

/** @type {(subject: FoundSubject) => () => Content} */
export function titleOf({ label, policy }) {
  return () => [nameOf(label), " under ", isolated(policy)];
}

/** @type {(subject: FoundSubject, route: string, body?: string | URLSearchParams) => Promise<{changed: boolean}>} */
export const postAbout = ({ policy, query }, route, body) => post(pathOf(route, policy), query, body);

/** @type {(title: string, rows: Content[]) => Content} */
export const termList = (title, rows) =>
  rows.length > 0 && keyed(title, element("div.terms", element("h4", title), rows));

/** @type {(key: string, what: Content, term: Origin, action: Content) => HTMLElement} */
export function termRow(key, what, term, action) {
  const origin = [
    ["By the user ", isolated(term.by), ` on ${moment(term.at_ms)}`],
    term.until_ms > 0 && `, until ${moment(term.until_ms)}`,
    term.note && [": ", isolated(term.note)],
  ];
  const text = element(
    "div",
    what,
    term.per && [" for ", nameOf(term.per)],
    term.ignored && [" ", element("span.pill.warn", "ignored: it no longer fits the policy")],
    element("small", origin),
  );
  return keyed(key, element("div.row", text, element("span", action)));
}

export const noteInput = () => input("Note", { name: "note", maxlength: "256" });

/** @param {string} label */
export const lastDayInput = (label) => input(label, { name: "lastDay", type: "date", max: "9998-12-31" });

/** @param {string} lastDay a date input's value, whose end in the reader's zone this returns, or 0 for none */
export function endOf(lastDay) {
  if (!lastDay) return 0;
  const end = new Date(`${lastDay}T00:00`);
  return end.setDate(end.getDate() + 1);
}
