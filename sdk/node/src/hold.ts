import { randomUUID } from "node:crypto";
import { type Amounts, type Call, type Command, checkCommand } from "./commands.js";
import { type Decision, parseDecision } from "./decision.js";
import { isUnknownId, MistakeError } from "./errors.js";

/** A decision on an estimate. If it is allowed, the estimate stays spent until it is settled or cancelled. */
export interface Hold extends Decision {
  /**
   * Corrects the estimate, within 10 minutes, and frees its place among the calls in flight. Amounts
   * that are left out stay as estimated. It has no fallback: after an OutageError, call it again.
   */
  settle(actual?: Amounts): Promise<Decision>;
  /** Gives the whole estimate back. It does nothing once `settle` has been called, so it suits a `finally`. */
  cancel(): Promise<void>;
}

/** How long the server remembers an id that has no KEEP. */
const DEFAULT_KEEP_MS = 600_000;

/** An estimate and the id under which the server knows it. */
export class Reservation {
  readonly id = randomUUID();

  readonly #call: Call;
  readonly #send: (command: Command) => Promise<unknown>;
  #isSettled = false;
  #mayBeUnchargedUntil = 0;

  constructor(call: Call, send: (command: Command) => Promise<unknown>) {
    this.#call = call;
    this.#send = send;
  }

  toHold(decision: Decision): Hold {
    if (decision.fallback && decision.allowed) this.#mayBeUnchargedUntil = performance.now() + DEFAULT_KEEP_MS;
    return { ...decision, settle: (actual) => this.settle(actual), cancel: () => this.cancel() };
  }

  async settle(actual: Amounts = {}): Promise<Decision> {
    this.#isSettled = true;
    const { cost, units } = this.#call.options;
    const call = this.#withAmounts({ cost: actual.cost ?? cost, units: { ...units, ...actual.units } });
    const settle = checkCommand(call, "SETTLE", this.id);
    try {
      return parseDecision(await this.#send(settle));
    } catch (error) {
      if (error instanceof MistakeError && !isUnknownId(error)) {
        // The amounts are wrong, but the work is done: the estimate stands, and its place is freed.
        await this.#send(checkCommand(this.#withAmounts({ cost, units }), "SETTLE", this.id)).catch(() => {});
      }
      if (!isUnknownId(error) || performance.now() >= this.#mayBeUnchargedUntil) throw error;
    }
    // The fallback let the work run and the server never heard of it, so charge it now.
    await this.#send(checkCommand(call, "FORCE", "ID", this.id));
    return parseDecision(await this.#send(settle));
  }

  async cancel(): Promise<void> {
    if (this.#isSettled) return;
    try {
      await this.#send(checkCommand(this.#withAmounts({ cost: 0 }), "SETTLE", this.id));
    } catch (error) {
      if (!isUnknownId(error)) throw error;
    }
  }

  #withAmounts(amounts: Amounts): Call {
    const { per, plan, anonymous } = this.#call.options;
    return { ...this.#call, options: { ...amounts, per, plan, anonymous } };
  }
}
