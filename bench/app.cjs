// An Express app behind one limiter or the other. Its arguments are its port, the limiter's port, and the package to use.
const express = require("express");

const [port, limiterPort, ours] = process.argv.slice(2);

/** @returns {import("express").RequestHandler} */
function limitByRlserver() {
  const { expressLimit, Limiter } = require(ours);
  const limiter = new Limiter({ url: `127.0.0.1:${limiterPort}`, onOutage: "deny", timeoutMs: 30_000 });
  return expressLimit(limiter, { policy: "api", subject: (/** @type {import("express").Request} */ req) => req.get("X-Api-Key") });
}

/** @returns {import("express").RequestHandler} */
function limitByRedis() {
  const Redis = require("ioredis");
  const { RateLimiterRedis } = require("rate-limiter-flexible");
  const points = 1_000_000;
  const limiter = new RateLimiterRedis({ storeClient: new Redis(Number(limiterPort)), points, duration: 3600 });
  return async (req, res, next) => {
    const { remainingPoints, msBeforeNext } = await limiter.consume(req.get("X-Api-Key"));
    res.set({ "RateLimit-Limit": points, "RateLimit-Remaining": remainingPoints, "RateLimit-Reset": Math.ceil(msBeforeNext / 1000) });
    next();
  };
}

express()
  .use(ours ? limitByRlserver() : limitByRedis())
  .get("/", (_, res) => res.send("hello\n"))
  .listen(Number(port), "127.0.0.1");
