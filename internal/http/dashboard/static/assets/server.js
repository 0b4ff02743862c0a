const timeoutMs = 10_000;

// ServerError is an answer that refuses the request.
export class ServerError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// urlOf is not a relative address, which would inherit a password from the page's own.
export const urlOf = (path) => new URL(path, location.origin + location.pathname).href;

export const routeOf = (name, policy) => `v1/${name}/${encodeURIComponent(policy)}`;

// explanations are for the errors whose own messages would mean little to the reader.
const explanations = { TimeoutError: `no answer came in ${timeoutMs / 1000} s`, SyntaxError: "the answer was cut short or garbled" };

async function send(path, options) {
  try {
    const response = await fetch(urlOf(path), { ...options, headers: { "X-Requested-With": "dashboard" }, signal: AbortSignal.timeout(timeoutMs) });
    if (response.ok) return await response.json();
    const { error } = await response.json().catch(() => ({ error: response.statusText })); // a proxy's refusal may not be JSON
    throw new ServerError(response.status === 401 ? "Please log in again" : error, response.status);
  } catch (cause) {
    throw cause.name in explanations ? new Error(explanations[cause.name], { cause }) : cause;
  }
}

export const get = (path, parameters = {}) => send(`${path}?${new URLSearchParams(parameters)}`);

// post takes a query as the server gave it, since that can name bytes which no string here can.
export const post = (path, query, parameters = {}) =>
  send(`${path}?${query}`, { method: "POST", body: new URLSearchParams(parameters) });
