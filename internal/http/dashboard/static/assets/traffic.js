import { byId, element, withAttributes } from "./dom.js";
import { fill } from "./fill.js";
import { count, percent } from "./format.js";

const labels = { allowed: "Allowed", denied: "Denied", wouldDeny: "Shadow would deny" };
const recentSeconds = 5;

/** @type {(seconds: Counts[], verdict: Verdict) => number} */
const sum = (seconds, verdict) => seconds.reduce((total, second) => total + (second[verdict] ?? 0), 0);

/** @param {string} word */
const quotedForShell = (word) => (/^[\w.:@/-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/** @param {Overview} overview */
function firstCommand({ port, hasTLS, viewer }) {
  const words = ["redis-cli"];
  if (!["127.0.0.1", "localhost"].includes(location.hostname))
    words.push("-h", location.hostname.replace(/[[\]]/g, ""));
  if (port !== 0 && port !== 6379) words.push("-p", String(port));
  if (hasTLS) words.push("--tls");
  if (viewer.isLoggedIn) words.push("--user", viewer.mayCheck ? viewer.name : "A_USER_WHO_MAY_CHECK", "--askpass");
  words.push("-r", "12", "RL.TOKEN", `${viewer.prefixes?.[0] ?? ""}user:1`, "10", "1");
  return words.map(quotedForShell).join(" ");
}

/** @param {Overview} overview */
export function showTraffic(overview) {
  const { history, policies } = overview;
  const all = sum(history, "allowed") + sum(history, "denied") + sum(history, "wouldDeny");
  const isIdle = all === 0 && !overview.mostAllowed && !overview.mostDenied;
  byId("welcome").hidden = !isIdle;
  byId("traffic").hidden = isIdle;
  byId("heaviest").hidden = isIdle || !overview.hasTop;
  fill("first-command", firstCommand(overview));

  /** @type {Verdict[]} */
  const verdicts = ["allowed", "denied"];
  if (sum(history, "wouldDeny") > 0 || policies?.some(({ isShadow }) => isShadow)) verdicts.push("wouldDeny");
  const figures = verdicts.map((verdict) => {
    const total = sum(history, verdict);
    const rate = sum(history.slice(-recentSeconds), verdict) / recentSeconds;
    const detail = element("small", `${percent(total / all)}, now ${count(rate)}/s`);
    return element(
      `div.${verdict}`,
      element("dt", labels[verdict]),
      element("dd", element("strong", count(total)), detail),
    );
  });
  fill("figures", figures);
  fill(
    "chart",
    chart(
      history,
      verdicts.filter((verdict) => sum(history, verdict) > 0),
    ),
  );
}

/** @param {number} peak gets a top for its scale whose half is a round number too */
function roundUp(peak) {
  const magnitude = 10 ** Math.floor(Math.log10(peak));
  return magnitude * 2 * Math.ceil(peak / magnitude / 2);
}

/** @type {(classes: string, d: string) => HTMLElement} */
const path = (classes, d) => withAttributes(element(`path.${classes}`), { d });

/** @type {(history: Counts[], verdicts: Verdict[]) => Content} */
function chart(history, verdicts) {
  const top = roundUp(Math.max(1, ...history.flatMap((second) => verdicts.map((verdict) => second[verdict] ?? 0))));
  const width = history.length - 1;
  const series = verdicts.map((verdict) => {
    const points = history
      .map((second, x) => `${x},${(100 - (100 * (second[verdict] ?? 0)) / top).toFixed(1)}`)
      .join("L");
    return [path(`area.${verdict}`, `M0,100L${points}V100Z`), path(`line.${verdict}`, `M${points}`)];
  });
  const summary = verdicts.map((verdict) => `${labels[verdict]}: ${count(sum(history, verdict))}`).join(". ");
  const scale = [top, top / 2, 0].map((n) => element("span", `${count(n)}/s`));
  const times = ["5 min ago", "4", "3", "2", "1", "now"].map((label) => element("span", label));
  const plot = withAttributes(element("svg", path("grid", `M0,0H${width}M0,50H${width}M0,100H${width}`), series), {
    viewBox: `0 0 ${width} 100`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `Decisions in each second. ${summary}`,
  });
  return [element("div.y", scale), plot, element("div.x", times)];
}
