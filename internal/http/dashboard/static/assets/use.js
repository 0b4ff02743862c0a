import { bar, element } from "./dom.js";
import { exact, fromNow } from "./format.js";

export const nextCall = (waitMs) => (waitMs < 0 ? "No call can pass" : `The next call passes ${waitMs === 0 ? "now" : fromNow(waitMs)}`);

// describeUse shows how much of a limit is spent, under a title.
export function describeUse(title, limit, { used, remaining, wait_ms: waitMs, reset_ms: resetMs }, isBanned) {
  return element("div.use",
    element("div.row", element("div", title), element("span", `${exact(used)} spent, ${exact(remaining)} of ${exact(limit)} left`)),
    bar(limit > 0 ? used / limit : 1, waitMs === 0 ? "allowed" : "denied"),
    used > 0 && element("small", !isBanned && `${nextCall(waitMs)}. `, `All is free ${fromNow(resetMs)}.`));
}
