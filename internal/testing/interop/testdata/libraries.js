// Usage: node libraries.js LIBRARY PORT
const Redis = require("ioredis");
const { createClient } = require("redis");

const [library, port] = [process.argv[2], Number(process.argv[3])];
const minutes = (ms) => Math.round(ms / 60000);

async function rateLimiterFlexible() {
  const { RateLimiterRedis } = require("rate-limiter-flexible");
  const clients = {
    ioredis: new Redis(port, "127.0.0.1"),
    "node-redis": await createClient({ url: `redis://127.0.0.1:${port}` }).connect(),
  };
  for (const [name, storeClient] of Object.entries(clients)) {
    const limiter = new RateLimiterRedis({
      storeClient, keyPrefix: name, points: 3, duration: 3600, blockDuration: 7200, useRedisPackage: name === "node-redis",
    });
    const show = (what) => (result) => {
      if (result instanceof Error) throw result;
      console.log(name, what, result && [result.remainingPoints, result.consumedPoints, minutes(result.msBeforeNext)]);
    };
    for (let i = 0; i < 5; i++) await limiter.consume("user").then(show("allowed"), show("denied"));
    await limiter.reward("user", 3).then(show("reward"));
    await limiter.penalty("user", 1).then(show("penalty"));
    await limiter.get("user").then(show("get"));
    await limiter.block("other", 600).then(show("block"));
    console.log(await limiter.delete("user"));
    await limiter.get("user").then(show("get"));
    await storeClient.quit();
  }
}

async function rateLimitRedis() {
  const { rateLimit } = require("express-rate-limit");
  const { RedisStore } = require("rate-limit-redis");
  const client = new Redis(port, "127.0.0.1");
  const store = new RedisStore({ sendCommand: (...command) => client.call(...command) });
  const app = require("express")();
  app.use(rateLimit({ store, limit: 3, windowMs: 3600000, keyGenerator: () => "user" }));
  app.get("/", (_, response) => response.send("ok"));
  const server = await new Promise((ready) => { const s = app.listen(0, "127.0.0.1", () => ready(s)); });

  const request = async () => {
    const response = await fetch(`http://127.0.0.1:${server.address().port}/`);
    console.log(response.status, response.headers.get("x-ratelimit-remaining"), await response.text());
  };
  for (let i = 0; i < 4; i++) await request();
  await store.decrement("user");
  console.log((await store.get("user")).totalHits);
  await store.resetKey("user");
  await request();
  server.closeAllConnections();
  server.close();
  await client.quit();
}

// Two limiters share a cap on concurrency and a reservoir, and wake each other by messages.
async function bottleneck() {
  const Bottleneck = require("bottleneck");
  const limiters = [0, 1].map(() => new Bottleneck({
    id: "shared", datastore: "ioredis", Redis, clientOptions: { host: "127.0.0.1", port }, maxConcurrent: 2, reservoir: 20, timeout: 600000,
  }));
  for (const limiter of limiters) limiter.on("error", (error) => { throw error; });
  await Promise.all(limiters.map((limiter) => limiter.ready()));

  let [running, most, paired] = [0, 0];
  const firstPair = new Promise((resolve) => { paired = resolve; });
  const job = async (i) => {
    most = Math.max(most, ++running);
    if (running === 2) paired();
    await firstPair;
    await new Promise((done) => setTimeout(done, 20));
    running--;
    return i;
  };
  console.log(await Promise.all([...Array(12).keys()].map((i) => limiters[i % 2].schedule(job, i))));
  console.log("most at once", most);
  console.log(await limiters[0].currentReservoir(), await limiters[1].incrementReservoir(5));
  await limiters[0].updateSettings({ reservoir: 0 });
  console.log(await limiters[1].check());
  const heard = new Promise((resolve) => limiters[1].on("message", resolve));
  await limiters[0].publish("hello");
  console.log(await heard);
  await Promise.all(limiters.map((limiter) => limiter.disconnect()));
}

({ "rate-limiter-flexible": rateLimiterFlexible, "rate-limit-redis": rateLimitRedis, bottleneck })[library]();
