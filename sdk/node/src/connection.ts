import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { assertBounded, type Command } from "./commands.js";
import { type Dialer, REDIAL_AFTER_MS } from "./dialer.js";
import { classify, MistakeError, OutageError } from "./errors.js";

/** Long enough that the resend does not meet the failed attempt that the first send met. */
const RESEND_AFTER_MS = REDIAL_AFTER_MS + 5;

/** Sends commands down one pipeline. Each is answered or rejected by its deadline, and never sent after it. */
export class Connection {
  readonly #dialer: Dialer;
  readonly #timeoutMs: number;
  #isClosed = false;

  constructor(dialer: Dialer, timeoutMs: number) {
    this.#dialer = dialer;
    this.#timeoutMs = timeoutMs;
    // Spares the first call the handshake. If it fails, that call finds out for itself.
    dialer.connect().catch(() => {});
  }

  /** The command must be safe to repeat, since it is sent once more after an outage. */
  send(command: Command): Promise<unknown> {
    if (this.#isClosed) return Promise.reject(new MistakeError("the limiter is closed"));
    return new Promise((resolve, reject) => {
      assertBounded(command);
      const deadline = { hasPassed: false };
      const timer = setTimeout(() => {
        deadline.hasPassed = true;
        // A password that was just refused is still wrong while the server stalls the next login.
        const error = this.#dialer.loginError ?? new OutageError(`no answer from rlserver in ${this.#timeoutMs} ms`);
        // If it was this process that stalled, the reply is waiting to be read: let it win.
        setImmediate(reject, error);
      }, this.#timeoutMs);
      this.#sendWithResend(command, deadline)
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  }

  close(): void {
    this.#isClosed = true;
    this.#dialer.close();
  }

  async #sendWithResend([name, ...args]: Command, deadline: { hasPassed: boolean }): Promise<unknown> {
    for (let isResend = false; ; isResend = true) {
      try {
        const client = await this.#dialer.connect();
        if (deadline.hasPassed) throw new OutageError("no connection to rlserver in time");
        batchWrites(client);
        return await client.call(name, args);
      } catch (cause) {
        if (this.#isClosed) throw new MistakeError("the limiter is closed");
        const error = classify(cause);
        if (isResend || !(error instanceof OutageError)) throw error;
      }
      await sleep(RESEND_AFTER_MS);
    }
  }
}

/** Makes one write of all the commands of this turn of the event loop. */
function batchWrites({ stream }: Redis): void {
  if (stream.writableCorked) return;
  stream.cork();
  setImmediate(() => stream.uncork());
}
