// Compiled and never run: the middleware must fit each framework's own types, with no casts.
import express, { type Request as ExpressRequest } from "express";
import Fastify, { type FastifyRequest } from "fastify";
import { expressLimit, fastifyLimit, fetchLimit, Limiter } from "rlserver";

const limiter = new Limiter({ onOutage: "allow" });
const policy = "api";

express()
  .use(expressLimit(limiter, { policy }))
  .use(expressLimit(limiter, { policy, subject: (request) => request.get("X-Api-Key") }))
  .get("/", expressLimit(limiter, { policy, subject: (request: ExpressRequest) => request.hostname }));

Fastify()
  .addHook("onRequest", fastifyLimit(limiter, { policy, subject: (request) => request.headers["x-api-key"] }))
  .addHook("preHandler", fastifyLimit(limiter, { policy, subject: (request: FastifyRequest) => request.hostname }))
  .get("/", { onRequest: fastifyLimit(limiter, { policy }) }, async () => "hello");

fetchLimit(
  limiter,
  { policy, subject: (request) => request.headers.get("X-Api-Key"), address: (_request, ip: string) => ip },
  (request, ip) => new Response(`${request.url} ${ip}`),
);
