import type { Call } from "./commands.js";
import { type Decision, NEVER } from "./decision.js";

const MAX_AGE_MS = 1000;
const MAX_SUBJECTS = 4096;
const MAX_CALLS_PER_SUBJECT = 8;

interface Denial {
  decision: Decision;
  deniedAt: number;
}

/** Remembers each denial until its wait ends, for a second at most, so that a flood stays off the server. */
export class Denials {
  readonly #bySubject = new Map<string, Map<string, Denial>>();
  /** Rises with each `forget`, which also outdates the denials that are on their way. */
  generation = 0;

  recall(call: Call): Decision | undefined {
    const denial = this.#bySubject.get(call.subject)?.get(callKey(call));
    if (!denial) return undefined;

    const { decision, deniedAt } = denial;
    const ageMs = Math.floor(performance.now() - deniedAt);
    const waitMs = decision.waitMs === NEVER ? NEVER : Math.max(0, decision.waitMs - ageMs);
    if (waitMs === 0 || ageMs >= MAX_AGE_MS) return undefined;
    return { ...decision, waitMs, resetMs: Math.max(0, decision.resetMs - ageMs) };
  }

  remember(call: Call, decision: Decision): void {
    const calls = this.#bySubject.get(call.subject) ?? new Map<string, Denial>();
    setBounded(calls, callKey(call), { decision, deniedAt: performance.now() }, MAX_CALLS_PER_SUBJECT);
    setBounded(this.#bySubject, call.subject, calls, MAX_SUBJECTS);
  }

  forget(subject: string): void {
    this.generation++;
    this.#bySubject.delete(subject);
  }
}

function callKey({ policy, options: { cost, units, per, plan, anonymous, priority } }: Call): string {
  return JSON.stringify([policy, cost, units, per, plan, anonymous, priority]);
}

/** Evicts the entry that was set longest ago, which a Map keeps first. */
function setBounded<Value>(map: Map<string, Value>, key: string, value: Value, maxSize: number): void {
  map.delete(key);
  map.set(key, value);
  for (const oldest of map.keys()) {
    if (map.size <= maxSize) return;
    map.delete(oldest);
  }
}
