const timeoutMs = 10_000;

/** An answer that refuses the request. */
export class ServerError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path is not left relative, since it would inherit a password from the page's address */
export const urlOf = (path) => new URL(path, location.origin + location.pathname).href;

/** @type {(route: string, policy: string) => string} */
export const pathOf = (route, policy) => `${route}/${encodeURIComponent(policy)}`;

/**
 * These errors' own messages would mean little to the reader.
 * @type {Fields}
 */
const explanations = {
  TimeoutError: `no answer came in ${timeoutMs / 1000} s`,
  SyntaxError: "the answer was cut short or garbled",
  TypeError: "the server cannot be reached",
};

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? (explanations[error.name] ?? error.message) : `${error}`);

/** @type {<T>(path: string, options?: RequestInit) => Promise<T>} */
async function send(path, options) {
  const headers = { "X-Requested-With": "dashboard" };
  const response = await fetch(urlOf(path), { ...options, headers, signal: AbortSignal.timeout(timeoutMs) });
  if (response.ok) return await response.json();
  // A proxy's refusal may not be JSON.
  const { error } = await response.json().catch(() => ({ error: response.statusText || `status ${response.status}` }));
  throw new ServerError(response.status === 401 ? "Please log in again" : error, response.status);
}

// A query is passed on as the server gave it, since that can name bytes which no string here can.

/** @type {<T>(path: string, query?: string | URLSearchParams) => Promise<T>} */
export const get = (path, query = "") => send(`${path}?${query}`);

/** @type {(path: string, query: string, body?: string | URLSearchParams) => Promise<{changed: boolean}>} */
export const post = (path, query, body) => send(`${path}?${query}`, { method: "POST", body });
