import { button, byId, withAttributes } from "./dom.js";
import { fill } from "./fill.js";
import { duration } from "./format.js";
import { alertsOf, showAlerts, showNodes } from "./health.js";
import { showHeaviest } from "./heaviest.js";
import { pick, prepareLookup, refreshLookup, showLookupAge } from "./lookup.js";
import { showPolicies } from "./policies.js";
import { get, ServerError, urlOf } from "./server.js";
import { showTraffic } from "./traffic.js";

const refreshMs = 2000;
const oldAfterMs = 2.5 * refreshMs;

const page = {
  /** @type {Overview | null} */
  overview: null,
  /** @type {unknown} Why the last refresh failed, if it did. */
  failure: null,
  answeredAt: 0,
  resumedAt: 0,
  isPaused: false,
  isPressed: false,
};

const needsLogin = () => page.failure instanceof ServerError && page.failure.status === 401;

function showStatus() {
  const ageMs = performance.now() - page.answeredAt;
  const age = duration(Math.max(1000, ageMs));
  const old = page.overview && ` The figures are ${age} old.`;
  const outOfDate = page.overview ? `Out of date: ${age} old` : "Out of date";
  const isOverdue = Math.min(ageMs, performance.now() - page.resumedAt) > oldAfterMs;
  if (needsLogin()) {
    const logIn = button("button.quiet", "Log in", () => location.reload());
    showAlerts(
      [["bad", ["Please log in again: the server no longer takes your password.", old, " ", logIn]]],
      "Logged out",
    );
  } else if (page.isPaused) {
    showAlerts([["warn", ["The page is paused.", old]]], "Paused");
  } else if (page.failure instanceof ServerError) {
    showAlerts([["bad", [`The server refuses: ${page.failure.message}.`, old]]], outOfDate);
  } else if (page.failure || isOverdue) {
    showAlerts([["bad", ["The server does not answer.", old, " Trying again."]]], outOfDate);
  } else if (page.overview) {
    showAlerts(alertsOf(page.overview));
  }
  showLookupAge();
}

/** @param {Overview} overview */
function showOverview(overview) {
  const { name, isLoggedIn } = overview.viewer;
  withAttributes(byId("log-out"), { href: urlOf(`logout?${new URLSearchParams({ user: name })}`) }).hidden =
    !isLoggedIn;
  showTraffic(overview);
  showHeaviest("most-denied", overview.mostDenied, "denied", pick);
  showHeaviest("most-allowed", overview.mostAllowed, "allowed", pick);
  showPolicies(overview.policies);
  showNodes(overview);
  prepareLookup(overview);
  refreshLookup();
}

async function refresh() {
  try {
    /** @type {Overview} */
    const overview = await get("dashboard/overview");
    Object.assign(page, { overview, answeredAt: performance.now(), failure: null });
    if (!page.isPressed) showOverview(overview); // or a row might move from under the pointer, and its click be lost
  } catch (failure) {
    page.failure = failure;
  }
  showStatus();
}

async function keepRefreshing() {
  if (!page.overview || (!page.isPaused && !document.hidden)) await refresh();
  // Each further try with a wrong password would count against the address's logins.
  if (!needsLogin()) setTimeout(keepRefreshing, refreshMs);
}

function resume() {
  if (page.isPaused || document.hidden || needsLogin()) return showStatus();
  page.resumedAt = performance.now(); // the figures are old through no fault of the server's
  return refresh();
}

byId("pause").addEventListener("click", () => {
  page.isPaused = !page.isPaused;
  fill("pause", page.isPaused ? "Resume" : "Pause");
  resume();
});
document.addEventListener("visibilitychange", resume);
for (const kind of ["pointerdown", "pointerup", "pointercancel", "blur"]) {
  addEventListener(kind, (event) => {
    page.isPressed = kind === "pointerdown" && /** @type {PointerEvent} */ (event).button === 0;
  });
}

setInterval(showStatus, 1000);
keepRefreshing();
