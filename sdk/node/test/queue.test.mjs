import assert from "node:assert/strict";
import { test } from "node:test";
import { MistakeError, QueueTimeoutError } from "rlserver";
import { eventually, freePort, newLimiter, startRelay, startServer } from "./support.mjs";

const job = { units: { tokens: 1 } };

test("a thousand jobs take turns on two connections", async (t) => {
  const relay = await startRelay(t, await startServer(t));
  const limiter = newLimiter(t, relay);
  const work = async () => (await limiter.queue("jobs", "ada", job)).settle();
  await Promise.all(Array.from({ length: 1000 }, work));
  assert.equal((await work()).limits[0].remaining, 98_999);
  assert.equal(relay.sockets.length, 2);
});

test("a better priority goes first, even after the connections are lost", async (t) => {
  const relay = await startRelay(t, await startServer(t));
  const limiter = newLimiter(t, relay);
  const running = await limiter.reserve("jobs", "ada", job);
  const order = [];
  const jobs = [7, 1].map(async (priority) => {
    const hold = await limiter.queue("jobs", "ada", { ...job, priority, share: "acme", weight: 2 });
    order.push(priority);
    await hold.settle();
  });
  await eventually(() => relay.count("NOTIFY") >= 2);
  for (const socket of relay.sockets) socket.destroy();
  await eventually(() => relay.count("subscribe") === 2);
  await running.settle();
  await Promise.all(jobs);
  assert.deepEqual(order, [1, 7]);
});

test("a job that times out or is aborted leaves the line", async (t) => {
  const limiter = newLimiter(t, await startServer(t));
  const per = { model: "large" };
  const running = await limiter.reserve("models", "ada", { per });
  await assert.rejects(limiter.queue("models", "ada", { per, timeoutMs: 50 }), QueueTimeoutError);
  const signal = AbortSignal.timeout(50);
  await assert.rejects(limiter.queue("models", "ada", { per, signal }), (error) => error === signal.reason);
  await running.settle();
  assert.equal((await limiter.reserve("models", "ada", { per })).allowed, true);
});

test("a job that can never fit is a mistake", async (t) => {
  const limiter = newLimiter(t, await startServer(t));
  await assert.rejects(limiter.queue("three", "ada", { cost: 4 }), MistakeError);
});

test("closing the limiter ends a wait", async (t) => {
  const relay = await startRelay(t, await startServer(t));
  const limiter = newLimiter(t, relay);
  await limiter.reserve("jobs", "ada", job);
  const waiting = limiter.queue("jobs", "ada", job);
  await eventually(() => relay.count("NOTIFY"));
  limiter.close();
  await assert.rejects(waiting, MistakeError);
});

test('in an outage, "allow" ends the wait and "deny" goes on with it', async (t) => {
  const nowhere = { port: await freePort() };
  assert.equal((await newLimiter(t, nowhere).queue("jobs", "ada", job)).fallback, true);
  const strict = newLimiter(t, nowhere, { onOutage: "deny" });
  await assert.rejects(strict.queue("jobs", "ada", { ...job, timeoutMs: 100 }), QueueTimeoutError);
});

test("a refused settle still frees the place", async (t) => {
  const limiter = newLimiter(t, await startServer(t));
  const hold = await limiter.queue("jobs", "ada", { units: { tokens: 10 } });
  await assert.rejects(hold.settle({ cost: Number.NaN }), /invalid cost/);
  assert.equal((await limiter.check("jobs", "ada", { units: { tokens: 10 } })).allowed, true);
});
