import { byId, element, fill, setText, withAttributes } from "./dom.js";
import { count, percent } from "./format.js";

const labels = { allowed: "Allowed", denied: "Denied", wouldDeny: "Shadow would deny" };
const recentSeconds = 5;

const sum = (seconds, outcome) => seconds.reduce((total, second) => total + (second[outcome] ?? 0), 0);

export function showTraffic({ history, policies, port, mostAllowed, mostDenied }) {
  const totals = Object.fromEntries(Object.keys(labels).map((outcome) => [outcome, sum(history, outcome)]));
  const all = totals.allowed + totals.denied + totals.wouldDeny;
  const isIdle = all === 0 && !mostAllowed && !mostDenied;
  byId("welcome").hidden = !isIdle;
  byId("traffic").hidden = isIdle;
  const host = ["127.0.0.1", "localhost"].includes(location.hostname) ? "" : ` -h ${location.hostname}`;
  setText("first-command", `redis-cli${host}${[0, 6379].includes(port) ? "" : ` -p ${port}`} RL.TOKEN user:1 10 1`);

  const hasShadow = totals.wouldDeny > 0 || policies?.some((policy) => policy.isShadow);
  const outcomes = Object.keys(labels).filter((outcome) => outcome !== "wouldDeny" || hasShadow);
  fill("figures", outcomes.map((outcome) => element(`div.${outcome}`,
    element("dt", labels[outcome]),
    element("dd", element("strong", count(totals[outcome])),
      element("small", `${percent(totals[outcome] / all)}, now ${count(sum(history.slice(-recentSeconds), outcome) / recentSeconds)}/s`)))));
  fill("chart", chart(history, outcomes.filter((outcome) => totals[outcome] > 0), totals));
  return isIdle;
}

// roundUp returns a top for the scale whose half is a round number too.
function roundUp(peak) {
  const magnitude = 10 ** Math.floor(Math.log10(peak));
  return magnitude * [2, 4, 6, 8, 10].find((step) => step * magnitude >= peak);
}

function chart(history, outcomes, totals) {
  const top = roundUp(Math.max(1, ...history.flatMap((second) => outcomes.map((outcome) => second[outcome] ?? 0))));
  const width = history.length - 1;
  const path = (classes, d) => withAttributes(element(`path.${classes}`), { d });
  const series = outcomes.flatMap((outcome) => {
    const points = history.map((second, x) => `${x},${(100 - (100 * (second[outcome] ?? 0)) / top).toFixed(1)}`).join("L");
    return [path(`area.${outcome}`, `M0,100L${points}V100Z`), path(`line.${outcome}`, `M${points}`)];
  });
  const summary = outcomes.map((outcome) => `${labels[outcome]}: ${count(totals[outcome])}`).join(". ");
  return [
    element("div.y", [top, top / 2, 0].map((n) => element("span", `${count(n)}/s`))),
    withAttributes(element("svg", path("grid", `M0,0H${width}M0,50H${width}M0,100H${width}`), series), {
      viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", role: "img", "aria-label": `Decisions in each second. ${summary}`,
    }),
    element("div.x", ["5 min ago", "4", "3", "2", "1", "now"].map((label) => element("span", label))),
  ];
}
