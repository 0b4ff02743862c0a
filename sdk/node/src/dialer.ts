import type { ConnectionOptions as TlsOptions } from "node:tls";
import { Redis } from "ioredis";
import { classify, LoginError, OutageError } from "./errors.js";

export interface ServerOptions {
  /** `host:port`, or a `redis://` or `rediss://` URL, which may hold the login. The default is 127.0.0.1:6379. */
  url?: string;
  username?: string;
  password?: string;
  /** Turns TLS on. Give `{}` for Node's defaults. */
  tls?: TlsOptions;
}

/** A failed attempt answers for this long, so that a busy app does not open a socket for each request. */
export const REDIAL_AFTER_MS = 20;
/** Longer, because the server slows down an address that keeps sending wrong passwords. */
const RELOGIN_AFTER_MS = 1000;
/** A socket may outlive one call's deadline, since a slow handshake still serves the next call. */
const MIN_SILENCE_MS = 2000;

/** Keeps at most one socket to the server, and opens another on demand once that is lost. */
export class Dialer {
  /** Set from a refused login until an attempt ends in another way. */
  loginError: LoginError | undefined;

  readonly #createClient: () => Redis;
  #client: Redis | undefined;
  #attempt: Promise<Redis> | undefined;
  #attemptExpiresAt = 0;
  #isClosed = false;

  constructor({ url = "127.0.0.1:6379", username, password, tls }: ServerOptions, timeoutMs: number) {
    const silenceMs = Math.max(timeoutMs, MIN_SILENCE_MS);
    const options = {
      username,
      password,
      tls,
      connectTimeout: silenceMs,
      socketTimeout: silenceMs,
      disconnectTimeout: 0,
      lazyConnect: true,
      // Left to itself, ioredis would send a call after its deadline had passed.
      retryStrategy: null,
      enableOfflineQueue: false,
      enableReadyCheck: false,
      disableClientInfo: true,
      maintNotifications: "disabled",
    } as const;
    // ioredis prefers the URL's parts to these options wherever both are given.
    this.#createClient = () => new Redis(url, options);
  }

  /** Resolves to a client that is logged in. Concurrent callers share one attempt. */
  connect(): Promise<Redis> {
    if (this.#isClosed) return Promise.reject(new OutageError("the limiter is closed"));
    if (!this.#attempt || performance.now() >= this.#attemptExpiresAt) this.#attempt = this.#dial();
    return this.#attempt;
  }

  close(): void {
    this.#isClosed = true;
    this.#client?.disconnect();
  }

  async #dial(): Promise<Redis> {
    const client = this.#createClient();
    this.#client = client;
    this.#attemptExpiresAt = Infinity;
    // connect() rejects with "Connection is closed", and only the event says why.
    let reason: unknown;
    client.on("error", (error) => {
      reason ??= error;
    });
    try {
      await client.connect();
    } catch (closed) {
      const error = classify(reason ?? closed);
      this.loginError = error instanceof LoginError ? error : undefined;
      this.#attemptExpiresAt = performance.now() + (this.loginError ? RELOGIN_AFTER_MS : REDIAL_AFTER_MS);
      throw error;
    }
    this.loginError = undefined;
    client.once("end", () => {
      this.#attempt = undefined;
    });
    return client;
  }
}
