import { randomUUID } from "node:crypto";
import {
  type Call,
  type CheckOptions,
  type Command,
  checkCommand,
  duration,
  type QueueOptions,
  type Report,
  reportCommand,
  resetCommand,
  type Scope,
} from "./commands.js";
import { Connection } from "./connection.js";
import { type Decision, fallbackDecision, parseDecision } from "./decision.js";
import { Denials } from "./denials.js";
import { Dialer, type ServerOptions } from "./dialer.js";
import { MistakeError, OutageError } from "./errors.js";
import { type Hold, Reservation } from "./hold.js";
import { waitInLine } from "./queue.js";
import { Turns } from "./turns.js";

export interface LimiterOptions extends ServerOptions {
  /** What to decide when the server cannot. There is no default, since either can be the wrong one. */
  onOutage: "allow" | "deny";
  /** The deadline for a whole call, connecting and resending included. The default is 250. */
  timeoutMs?: number;
  /** Hears of each outage that `onOutage` decided, in place of a warning a minute. */
  onFallback?: (error: OutageError) => void;
}

const DEFAULT_TIMEOUT_MS = 250;
const MAX_TIMEOUT_MS = 300_000;
const MIN_KEEP_MS = 10_000;
const WARN_EVERY_MS = 60_000;

/** A client of rlserver's policies. Only an outage falls back: a mistake or a wrong login rejects. */
export class Limiter {
  readonly #options: LimiterOptions;
  readonly #connection: Connection;
  readonly #turns: Turns;
  readonly #denials = new Denials();
  readonly #keep: string;
  #quietUntil = 0;

  /** Connects in the background, so the server need not be up. */
  constructor(options: LimiterOptions) {
    const { onOutage, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
    if (onOutage !== "allow" && onOutage !== "deny") throw new MistakeError('onOutage must be "allow" or "deny"');
    if (!(timeoutMs > 0 && timeoutMs <= MAX_TIMEOUT_MS)) {
      throw new MistakeError(`timeoutMs must be above 0 and at most ${MAX_TIMEOUT_MS}`);
    }
    this.#options = options;
    this.#connection = new Connection(new Dialer(options, timeoutMs), timeoutMs);
    this.#turns = new Turns(new Dialer(options, timeoutMs));
    // A check's id need only outlive its resend.
    this.#keep = duration(Math.max(MIN_KEEP_MS, 2 * timeoutMs));
  }

  /** Spends from all of the policy's limits, or from none if one denies the call. */
  check(policy: string, subject: string, options: CheckOptions = {}): Promise<Decision> {
    return this.#spend({ policy, subject, options }, "ID", randomUUID(), "KEEP", this.#keep);
  }

  /** Spends an estimate if it fits, to be settled once the real cost is known. */
  async reserve(policy: string, subject: string, options: CheckOptions = {}): Promise<Hold> {
    const call = { policy, subject, options };
    const reservation = this.#newReservation(call);
    return reservation.toHold(await this.#spend(call, "ID", reservation.id));
  }

  /**
   * Waits in line until an estimate fits, and resolves to an allowed hold. In an outage,
   * "allow" ends the wait and "deny" goes on with it.
   */
  queue(policy: string, subject: string, options: QueueOptions = {}): Promise<Hold> {
    const call = { policy, subject, options };
    return waitInLine(call, this.#newReservation(call), this.#turns, (command) => this.#decide(command));
  }

  /** Clears what the subject has spent, and any ban. Resolves to whether there was anything to clear. */
  async reset(policy: string, subject: string, options: Omit<Scope, "plan"> = {}): Promise<boolean> {
    return (await this.#giveBack(subject, resetCommand({ policy, subject, options }))) === 1;
  }

  /** Tightens the subject's limits to what the API that you call has said. */
  async report(policy: string, subject: string, report: Report): Promise<void> {
    await this.#connection.send(reportCommand({ policy, subject, options: report }));
  }

  /** Closes the connections, so that the process can exit. Unfinished and later calls reject. */
  close(): void {
    this.#connection.close();
    this.#turns.close();
  }

  async #spend(call: Call, ...idOptions: string[]): Promise<Decision> {
    const remembered = this.#denials.recall(call);
    if (remembered) return remembered;

    const { generation } = this.#denials;
    const decision = await this.#decide(checkCommand(call, ...idOptions));
    const isCurrent = generation === this.#denials.generation;
    if (!decision.allowed && !decision.fallback && isCurrent) this.#denials.remember(call, decision);
    return decision;
  }

  async #decide(command: Command): Promise<Decision> {
    try {
      return parseDecision(await this.#connection.send(command));
    } catch (error) {
      if (!(error instanceof OutageError)) throw error;
      if (this.#options.onFallback) this.#options.onFallback(error);
      else this.#warn(error);
      return fallbackDecision(this.#options.onOutage === "allow");
    }
  }

  #warn(error: OutageError): void {
    if (performance.now() < this.#quietUntil) return;
    this.#quietUntil = performance.now() + WARN_EVERY_MS;
    process.emitWarning(`rlserver is unavailable, so calls fall back to "${this.#options.onOutage}": ${error.message}`);
  }

  #newReservation(call: Call): Reservation {
    return new Reservation(call, (command) => this.#giveBack(call.subject, command));
  }

  /** Sends a command that may make room for the subject, which outdates its remembered denials. */
  async #giveBack(subject: string, command: Command): Promise<unknown> {
    try {
      return await this.#connection.send(command);
    } finally {
      this.#denials.forget(subject);
    }
  }
}
