import type { IncomingMessage, ServerResponse } from "node:http";
import type { Limiter } from "../limiter.js";
import { judge, type MiddlewareOptions } from "./verdict.js";

/** Described here, so that nobody needs Express's types to use this package. */
interface ExpressRequest extends IncomingMessage {
  readonly ip?: string | undefined;
  get(header: string): string | undefined;
}

/** Returns middleware for `app.use` or a route. The client's address follows Express's `trust proxy`. */
export function expressLimit<Request extends ExpressRequest>(limiter: Limiter, options: MiddlewareOptions<Request>) {
  // Not async, because Express 4 ignores a rejected promise.
  return (request: Request, response: ServerResponse, next: (error?: unknown) => void): void => {
    judge(limiter, options, request, () => request.ip)
      .then(({ headers, refusal }) => {
        for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
        if (!refusal) return next();
        response.statusCode = refusal.status;
        response.end(refusal.body);
      })
      .catch(next);
  };
}
