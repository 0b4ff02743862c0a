import { button, element, form, input, isConfirmed, isolated, keyed, select } from "./dom.js";
import { exact, moment } from "./format.js";
import { ServerError } from "./server.js";
import { endOf, lastDayInput, noteInput, postAbout, termList, termRow, titleOf } from "./terms.js";

/** @type {(amount: number, limit: string) => Content} */
const describeAmount = (amount, limit) => [`${exact(amount)} more of `, isolated(limit)];

/** @type {(limit: LimitStatus, subject: FoundSubject) => Content} */
export function describeCredit({ name, per, left_out: isLeftOut }, { standing, pers }) {
  /** @param {Grant} grant */
  const applies = (grant) => grant.limit === name && !grant.ignored && (!grant.per || grant.per === pers[per]?.label);
  const credits = standing.grants.filter((grant) => grant.credit && applies(grant));
  if (credits.length === 0 || isLeftOut) return null;
  const unspent = credits.filter(({ amount, used = 0 }) => used < amount);
  const left = unspent.reduce((sum, { amount, used = 0 }) => sum + amount - used, 0);
  const given = credits.reduce((sum, { amount }) => sum + amount, 0);
  const firstEnd = Math.min(...unspent.map(({ until_ms }) => until_ms));
  const ending = left > 0 && `, ${unspent.length > 1 ? "some of it " : ""}until ${moment(firstEnd)}`;
  return element("p", `Credit: ${exact(left)} of ${exact(given)} left`, ending, ".");
}

/** @type {(subject: FoundSubject, lookup: Lookup) => Content} */
export function describeGrants(subject, lookup) {
  const rows = subject.standing.grants.map((grant) => {
    const amount = () => describeAmount(grant.amount, grant.limit);
    /** @param {Element} pressed */
    const takeBack = (pressed) => {
      if (!isConfirmed("Take back ", amount(), " from ", titleOf(subject)(), "?")) return;
      lookup.change(pressed, {
        title: titleOf(subject),
        send: () => postAbout(subject, "v1/unassign", new URLSearchParams({ grant: grant.id })),
        ifChanged: [
          "The grant of ",
          amount(),
          " was taken back.",
          Boolean(grant.used) && " What was used of it stays used.",
        ],
        ifUnchanged: "That grant had already ended.",
      });
    };
    const what = [amount(), grant.credit && `, as credit with ${exact(grant.used)} used`];
    return termRow(grant.id, what, grant, lookup.mayWrite && button("button.quiet", "Take back", takeBack));
  });
  return termList("Grants", rows);
}

/**
 * The id of each grant that is not yet known to be made, so that a retry grants nothing more.
 * @type {Map<string, string>}
 */
const unconfirmed = new Map();

/** @type {(subject: FoundSubject, fields: Fields) => Promise<{changed: boolean}>} */
async function sendGrant(subject, { limit, amount, note, lastDay }) {
  const lifeMs = endOf(lastDay) - Date.now();
  if (lastDay && lifeMs <= 0) throw new ServerError("the last day of credit must not have passed", 400);
  const grant = JSON.stringify([subject.id, limit, amount, lastDay]);
  const id = unconfirmed.get(grant) ?? `page-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
  unconfirmed.set(grant, id);
  const parameters = new URLSearchParams({ limit, amount, note, id, ...(lastDay && { for: `${lifeMs}ms` }) });
  const answer = await postAbout(subject, "v1/grant", parameters);
  unconfirmed.delete(grant);
  return answer;
}

/** @type {(subject: FoundSubject, lookup: Lookup) => Content} */
export function grantForm(subject, lookup) {
  const fixed = subject.standing.limits.filter(({ rule }) => /^\s*fixed/i.test(rule)).map(({ name }) => [name, name]);
  if (fixed.length === 0) return null;
  /** @type {(fields: Fields, shown: HTMLFormElement) => Promise<void>} */
  const submit = async (fields, shown) => {
    const isTaken = await lookup.change(shown, {
      title: titleOf(subject),
      send: () => sendGrant(subject, fields),
      ifChanged: [describeAmount(Number(fields.amount), fields.limit), " was granted."],
      ifUnchanged: "That had already been granted.",
    });
    if (isTaken) shown.reset();
  };
  const fields = [
    select("Limit", fixed, { name: "limit" }),
    input("Amount", { name: "amount", type: "number", min: "1", required: "" }),
    subject.metered && lastDayInput("Last day, if it is credit"),
    noteInput(),
  ];
  return keyed("grant", form(submit, fields, element("button", "Grant")));
}
