// Runs the scenarios that all clients share: a JSON step on each line in, an outcome on each line out.
import { createInterface } from "node:readline";
import { Limiter, LoginError, MistakeError, OutageError, QueueTimeoutError } from "rlserver";

const ERROR_KINDS = [
  [MistakeError, "mistake"],
  [LoginError, "login"],
  [OutageError, "outage"],
  [QueueTimeoutError, "timeout"],
];

let limiter;
let hold;

function describe({ allowed, fallback, remaining }) {
  const verdict = allowed ? "allowed" : "denied";
  return fallback ? `fallback ${verdict}` : `${verdict} ${remaining}`;
}

function describeError(error) {
  const match = ERROR_KINDS.find(([type]) => error instanceof type);
  if (!match) throw error;
  return `error ${match[1]}`;
}

async function run(step) {
  const { policy, subject, port, onOutage, timeoutMs, password } = step;
  const units = step.units ?? undefined;
  switch (step.op) {
    case "connect":
      limiter?.close();
      limiter = new Limiter({ url: `127.0.0.1:${port}`, onOutage, timeoutMs, password });
      return "ok";
    case "check":
      return describe(await limiter.check(policy, subject, { units }));
    case "reserve":
      hold = await limiter.reserve(policy, subject, { units });
      return describe(hold);
    case "queue":
      hold = await limiter.queue(policy, subject, { units, timeoutMs: step.withinMs });
      return describe(hold);
    case "settle":
      return describe(await hold.settle({ units }));
    default:
      throw new Error(`unknown op ${step.op}`);
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(await run(JSON.parse(line)).catch(describeError));
}
limiter?.close();
