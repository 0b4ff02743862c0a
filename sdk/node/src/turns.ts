import { randomUUID } from "node:crypto";
import type { Dialer } from "./dialer.js";

const RESUBSCRIBE_AFTER_MS = 1000;

/** The one subscription on which the server says whose turn has come. It begins with the first wait. */
export class Turns {
  readonly #dialer: Dialer;
  readonly #name = `rl:turn:${randomUUID()}`;
  readonly #waiters = new Map<string, () => void>();
  #isSubscribed = false;
  #nextAttemptAt = 0;

  constructor(dialer: Dialer) {
    this.#dialer = dialer;
  }

  /** Calls `wake` whenever the id should ask again, until the function that it returns is called. */
  watch(id: string, wake: () => void): () => void {
    this.#waiters.set(id, wake);
    return () => this.#waiters.delete(id);
  }

  /** Returns the channel for NOTIFY. With no subscription yet, it starts one and returns nothing. */
  ensureChannel(): string | undefined {
    if (performance.now() >= this.#nextAttemptAt) void this.#subscribe();
    return this.#isSubscribed ? this.#name : undefined;
  }

  close(): void {
    this.#dialer.close();
    this.#wakeAll();
  }

  async #subscribe(): Promise<void> {
    this.#nextAttemptAt = Infinity;
    try {
      const client = await this.#dialer.connect();
      await client.subscribe(this.#name);
      client.on("message", (_channel, id) => this.#waiters.get(id)?.());
      client.once("end", () => {
        this.#isSubscribed = false;
        this.#nextAttemptAt = 0;
        this.#wakeAll();
      });
      this.#isSubscribed = true;
      this.#wakeAll(); // so that those who asked without a channel give it
    } catch {
      // Nobody is stranded: the server has a call without NOTIFY ask again sooner.
      this.#nextAttemptAt = performance.now() + RESUBSCRIBE_AFTER_MS;
    }
  }

  #wakeAll(): void {
    for (const wake of this.#waiters.values()) wake();
  }
}
