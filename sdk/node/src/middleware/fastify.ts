import type { IncomingHttpHeaders } from "node:http";
import type { Limiter } from "../limiter.js";
import { judge, type MiddlewareOptions } from "./verdict.js";

/** Described here, so that nobody needs Fastify's types to use this package. */
interface FastifyRequest {
  readonly ip: string;
  readonly headers: IncomingHttpHeaders;
}

interface FastifyReply {
  headers(values: Record<string, string>): unknown;
  code(status: number): { send(body: string): unknown };
}

/** Returns an `onRequest` or `preHandler` hook. The client's address follows Fastify's `trustProxy`. */
export function fastifyLimit<Request extends FastifyRequest>(limiter: Limiter, options: MiddlewareOptions<Request>) {
  return async (request: NoInfer<Request>, reply: FastifyReply): Promise<unknown> => {
    const { headers, refusal } = await judge(limiter, options, request, () => request.ip);
    reply.headers(headers);
    // Returning the reply keeps the route from running while an onSend hook is still at work.
    return refusal && reply.code(refusal.status).send(refusal.body);
  };
}
