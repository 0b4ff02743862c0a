import { byId, request, setText } from "./dom.js";
import { showAlerts, showHealth } from "./health.js";
import { showHeaviest, showPolicies } from "./lists.js";
import { pick, prepareLookup } from "./lookup.js";
import { showTraffic } from "./traffic.js";

const refreshMs = 2000;
let isPaused = false;

async function refresh() {
  let overview;
  try {
    overview = await request("overview");
  } catch (error) {
    showAlerts([["bad", `The server does not answer (${error.message}). What is shown is old; trying again.`]]);
    return;
  }
  const isIdle = showTraffic(overview);
  byId("heaviest").hidden = isIdle || !overview.hasTop;
  showHeaviest("most-denied", overview.mostDenied, "denied", pick);
  showHeaviest("most-allowed", overview.mostAllowed, "allowed", pick);
  showPolicies(overview.policies);
  prepareLookup(overview);
  showHealth(overview);
}

byId("pause").addEventListener("click", () => {
  isPaused = !isPaused;
  setText("pause", isPaused ? "Resume" : "Pause");
});

async function keepRefreshing(isFirst) {
  if (isFirst || (!isPaused && !document.hidden)) await refresh();
  setTimeout(keepRefreshing, refreshMs);
}

keepRefreshing(true);
