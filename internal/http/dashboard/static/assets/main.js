import { button, byId, setText } from "./dom.js";
import { duration } from "./format.js";
import { alertsOf, showAlerts, showNodes } from "./health.js";
import { showHeaviest } from "./heaviest.js";
import { pick, prepareLookup, refreshLookup } from "./lookup.js";
import { showPolicies } from "./policies.js";
import { get, ServerError } from "./server.js";
import { showTraffic } from "./traffic.js";

const refreshMs = 2000;
const oldAfterMs = 2.5 * refreshMs;

// failure is why the last refresh failed, if it did.
const page = { overview: null, answeredAt: 0, resumedAt: 0, failure: null, isPaused: false, isPressed: false };

const needsLogin = () => page.failure?.status === 401;

function showStatus() {
  const ageMs = performance.now() - page.answeredAt;
  const old = page.overview ? ` The figures are ${duration(Math.max(2000, ageMs))} old.` : "";
  if (needsLogin()) showAlerts([["bad", ["Please log in again: the server no longer takes your password.", old, " ", button("button.quiet", "Log in", () => location.reload())]]], "Logged out");
  else if (page.isPaused) showAlerts([["warn", `The page is paused.${old}`]], "Paused");
  else if (page.failure instanceof ServerError) showAlerts([["bad", `The server refuses: ${page.failure.message}.${old}`]], "Out of date");
  else if (page.failure || Math.min(ageMs, performance.now() - page.resumedAt) > oldAfterMs) showAlerts([["bad", `The server does not answer.${old} Trying again.`]], "Out of date");
  else if (page.overview) showAlerts(alertsOf(page.overview));
}

function showOverview() {
  const { overview } = page;
  if (!overview || page.isPressed) return; // or a row might move from under the pointer, and its click be lost
  const isIdle = showTraffic(overview);
  byId("heaviest").hidden = isIdle || !overview.hasTop;
  showHeaviest("most-denied", overview.mostDenied, "denied", pick);
  showHeaviest("most-allowed", overview.mostAllowed, "allowed", pick);
  showPolicies(overview.policies);
  prepareLookup(overview);
  showNodes(overview);
}

async function refresh() {
  try {
    const overview = await get("dashboard/overview");
    Object.assign(page, { overview, answeredAt: performance.now(), failure: null });
    showOverview();
    if (!page.isPressed) refreshLookup();
  } catch (failure) {
    page.failure = failure;
  }
  showStatus();
}

// Each further try with a wrong password would count against the address's logins.
async function keepRefreshing() {
  if (!page.overview || (!page.isPaused && !document.hidden)) await refresh();
  if (!needsLogin()) setTimeout(keepRefreshing, refreshMs);
}

// After a pause, the figures are old through no fault of the server's.
function resume() {
  if (page.isPaused || document.hidden || needsLogin()) return showStatus();
  page.resumedAt = performance.now();
  return refresh();
}

byId("pause").addEventListener("click", () => {
  page.isPaused = !page.isPaused;
  setText("pause", page.isPaused ? "Resume" : "Pause");
  resume();
});
document.addEventListener("visibilitychange", resume);
addEventListener("pointerdown", ({ button }) => (page.isPressed = button === 0));
for (const event of ["pointerup", "pointercancel", "blur"]) addEventListener(event, () => (page.isPressed = false));

setInterval(showStatus, 1000);
keepRefreshing();
