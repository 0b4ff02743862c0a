import assert from "node:assert/strict";
import { once } from "node:events";
import { createRequire } from "node:module";
import { test } from "node:test";
import { Limiter, LoginError, MistakeError, OutageError, SubjectTooLongError } from "rlserver";
import { eventually, freePort, newLimiter, startRelay, startServer } from "./support.mjs";

test("require and import give the same classes", () => {
  assert.equal(createRequire(import.meta.url)("rlserver").Limiter, Limiter);
});

test("the options must choose for outages, and have a usable deadline", () => {
  assert.throws(() => new Limiter({}), MistakeError);
  assert.throws(() => new Limiter({ onOutage: "allow", timeoutMs: 0 }), MistakeError);
});

test("a decision describes the limits", async (t) => {
  const limiter = newLimiter(t, await startServer(t));
  const { headers, ...decision } = await limiter.check("three", "ada", { cost: 2 });
  const usage = { name: "hourly", limit: 3, remaining: 1, resetMs: 3_600_000 };
  assert.deepEqual(decision, { allowed: true, waitMs: 0, fallback: false, ...usage, limits: [usage] });
  assert.equal(new Headers(headers).get("RateLimit-Remaining"), "1");
});

test("concurrent calls share a connection", async (t) => {
  const relay = await startRelay(t, await startServer(t));
  const limiter = newLimiter(t, relay);
  const decisions = await Promise.all(Array.from({ length: 200 }, () => limiter.check("three", "ada")));
  assert.equal(decisions.filter(({ allowed }) => allowed).length, 3);
  assert.equal(relay.sockets.length, 1);
});

test("a denial is remembered for the same call, briefly, and until a reset", async (t) => {
  const relay = await startRelay(t, await startServer(t));
  const limiter = newLimiter(t, relay);
  await limiter.check("three", "ada", { cost: 2 });
  for (let i = 0; i < 500; i++) assert.equal((await limiter.check("three", "ada", { cost: 2 })).allowed, false);
  assert.ok(relay.count("RL.CHECK") < 10);
  assert.equal((await limiter.check("three", "ada")).allowed, true);

  assert.equal(await limiter.reset("three", "ada"), true);
  assert.equal((await limiter.check("three", "ada", { cost: 2 })).allowed, true);

  await limiter.check("three", "ada", { cost: 2 });
  await newLimiter(t, relay).reset("three", "ada");
  await eventually(async () => (await limiter.check("three", "ada", { cost: 2 })).allowed);
});

test("a hold is settled or cancelled", async (t) => {
  const limiter = newLimiter(t, await startServer(t));
  const reserve = () => limiter.reserve("jobs", "ada", { units: { tokens: 500 } });
  const settled = await reserve();
  const denied = await reserve();
  assert.equal(denied.allowed, false);
  await denied.cancel();
  await settled.settle({ units: { tokens: 100 } });
  await settled.cancel();
  await (await reserve()).cancel();
  assert.equal((await (await reserve()).settle()).limits[0].remaining, 99_400);
});

test("a report tightens the limits", async (t) => {
  const limiter = newLimiter(t, await startServer(t));
  await limiter.report("three", "ada", { left: { hourly: 1 } });
  assert.equal((await limiter.check("three", "ada")).remaining, 0);
  await limiter.report("three", "eve", { left: { hourly: -5 } });
  assert.equal((await limiter.check("three", "eve")).allowed, false);
  await limiter.report("three", "bob", { pauseMs: 60_000 });
  assert.equal((await limiter.check("three", "bob")).allowed, false);
});

test("a mistake or a wrong login never falls back", async (t) => {
  const server = await startServer(t, { flags: ["--requirepass", "right"] });
  await assert.rejects(newLimiter(t, server).check("three", "ada"), LoginError);
  await assert.rejects(newLimiter(t, server, { password: "wrong" }).check("three", "ada"), LoginError);
  const limiter = newLimiter(t, server, { url: `redis://default:right@127.0.0.1:${server.port}` });
  await assert.rejects(limiter.check("unknown", "ada"), MistakeError);
  limiter.close();
  await assert.rejects(limiter.check("three", "ada"), MistakeError);
});

test("a server that is down falls back, until it is up", async (t) => {
  const port = await freePort();
  const outages = [];
  const limiter = newLimiter(t, { port }, { onFallback: (error) => outages.push(error) });
  const hold = await limiter.reserve("jobs", "ada", { units: { tokens: 500 } });
  assert.deepEqual([hold.allowed, hold.fallback, outages.length], [true, true, 1]);
  assert.equal((await newLimiter(t, { port }, { onOutage: "deny" }).check("three", "ada")).allowed, false);
  await assert.rejects(hold.settle(), OutageError);
  await assert.rejects(limiter.check("three", "é".repeat(2049)), SubjectTooLongError);

  const { child } = await startServer(t, { port });
  const { limits } = await hold.settle({ units: { tokens: 100 } });
  assert.deepEqual([limits[0].remaining, limits[1].remaining], [99_900, 1]);

  child.kill("SIGKILL");
  await once(child, "exit");
  assert.equal((await limiter.check("three", "ada")).fallback, true);
  await startServer(t, { port });
  assert.equal((await limiter.check("three", "ada")).remaining, 2);
});

test("a silent server falls back at the deadline, and an unsent call stays unsent", async (t) => {
  const relay = await startRelay(t, await startServer(t));
  relay.isStalled = true;
  const limiter = newLimiter(t, relay, { timeoutMs: 100 });
  assert.equal((await limiter.check("three", "ada")).fallback, true);
  relay.isStalled = false;
  for (const socket of relay.sockets) socket.resume();
  await eventually(async () => !(await limiter.check("three", "bob")).fallback);
  assert.equal((await newLimiter(t, relay).check("three", "ada")).remaining, 2);
});

test("a call whose reply is lost is resent, and charged once", async (t) => {
  const relay = await startRelay(t, await startServer(t));
  const limiter = newLimiter(t, relay);
  await limiter.check("three", "ada");
  relay.dropsNextReply = true;
  assert.equal((await limiter.check("three", "ada")).remaining, 1);
  assert.equal(relay.count("RL.CHECK"), 3);
});

test("a huge argument fails only its own call", async (t) => {
  const limiter = newLimiter(t, await startServer(t));
  const huge = limiter.check("three", "eve", { plan: "x".repeat(2e6) });
  const other = limiter.check("three", "ada");
  await assert.rejects(huge, MistakeError);
  assert.equal((await other).fallback, false);
});

test("a reset outdates a denial that is on its way", async (t) => {
  const limiter = newLimiter(t, await startServer(t));
  await limiter.check("three", "ada", { cost: 3 });
  await Promise.all([limiter.check("three", "ada"), limiter.reset("three", "ada")]);
  assert.equal((await limiter.check("three", "ada")).allowed, true);
});
