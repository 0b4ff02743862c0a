import type { Limiter } from "../limiter.js";
import { judge, type MiddlewareOptions } from "./verdict.js";

export interface FetchLimitOptions<Incoming, Rest extends unknown[]> extends MiddlewareOptions<Incoming> {
  /** The client's address, which a Request does not hold. Without it, a request with no subject is an error. */
  address?: (request: Incoming, ...rest: Rest) => string | null | undefined;
}

/** Wraps a handler from Request to Response. Any further arguments are passed on. */
export function fetchLimit<Incoming extends Request, Rest extends unknown[]>(
  limiter: Limiter,
  options: FetchLimitOptions<Incoming, Rest>,
  handler: (request: Incoming, ...rest: Rest) => Response | Promise<Response>,
): (request: Incoming, ...rest: Rest) => Promise<Response> {
  return async (request, ...rest) => {
    const { headers, refusal } = await judge(limiter, options, request, () => options.address?.(request, ...rest));
    if (refusal) return new Response(refusal.body, { status: refusal.status, headers });

    const original = await handler(request, ...rest);
    // A network error or an upgrade cannot be copied.
    if (original.status < 200) return original;
    // A copy, because the headers of a redirect or of a fetched response cannot be changed.
    const response = new Response(original.body, original);
    for (const [name, value] of Object.entries(headers)) response.headers.set(name, value);
    return response;
  };
}
