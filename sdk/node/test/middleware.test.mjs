import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { createServer } from "node:http";
import { test } from "node:test";
import express from "express";
import Fastify from "fastify";
import { expressLimit, fastifyLimit, fetchLimit, MistakeError } from "rlserver";
import { freePort, listen, newLimiter, startRelay, startServer } from "./support.mjs";

const subject = (request) => request.headers["x-key"];

// Each starts an app, and returns a function that makes a request with the given headers.
const frameworks = {
  async express(t, limiter, policy) {
    const app = express().set("env", "test");
    app.use(expressLimit(limiter, { policy, subject }), (_request, response) => response.send("hello"));
    const server = createServer(app);
    t.after(() => server.close());
    const port = await listen(server);
    return (headers) => fetch(`http://127.0.0.1:${port}`, { headers });
  },
  async fastify(t, limiter, policy) {
    const app = Fastify().addHook("onRequest", fastifyLimit(limiter, { policy, subject }));
    app.get("/", async () => "hello");
    t.after(() => app.close());
    const url = await app.listen({ host: "127.0.0.1", port: 0 });
    return (headers) => fetch(url, { headers });
  },
  async fetch(_t, limiter, policy) {
    const options = { policy, subject: (request) => request.headers.get("x-key"), address: (_request, ip) => ip };
    const handler = fetchLimit(limiter, options, () => new Response("hello"));
    const serverError = () => new Response(null, { status: 500 });
    return (headers) => handler(new Request("http://localhost", { headers }), "127.0.0.1").catch(serverError);
  },
};

for (const [name, startApp] of Object.entries(frameworks)) {
  test(`${name} limits by subject, or else by address`, async (t) => {
    const get = await startApp(t, newLimiter(t, await startServer(t)), "three");
    const allowed = await get({ "x-key": "ada" });
    assert.equal(await allowed.text(), "hello");
    assert.equal(allowed.headers.get("RateLimit-Remaining"), "2");

    assert.equal((await get({})).status, 200);
    const denied = await get({ "x-key": "" });
    assert.equal(denied.status, 429);
    assert.ok(denied.headers.get("Retry-After") > 0);
    assert.match(denied.headers.get("Content-Type"), /^application\/json/);
    assert.match(await denied.text(), /^{"allowed":false,"limit":1,"remaining":0,"wait_ms":\d+,"reset_ms":\d+}$/);
  });

  test(`${name} lets no mistake pass`, async (t) => {
    const get = await startApp(t, newLimiter(t, await startServer(t)), "unknown");
    assert.equal((await get({ "x-key": "k".repeat(5000) })).status, 400);
    assert.equal((await get({ "x-key": "ada" })).status, 500);
  });

  test(`${name} follows onOutage`, async (t) => {
    const nowhere = { port: await freePort() };
    for (const [onOutage, status] of Object.entries({ allow: 200, deny: 429 })) {
      const get = await startApp(t, newLimiter(t, nowhere, { onOutage }), "three");
      assert.equal((await get({})).status, status);
    }
  });
}

test("a visitor's subject cannot act as a fingerprint", async (t) => {
  const relay = await startRelay(t, await startServer(t));
  const get = await frameworks.fetch(t, newLimiter(t, relay), "three");
  const fingerprint = `sha256:${createHash("sha256").update("ada").digest("hex").slice(0, 32)}:1`;
  assert.equal((await get({ "x-key": fingerprint })).status, 200);
  assert.equal(relay.count(`\0${fingerprint}`), 1);
});

test("a fetch handler takes a charge, may redirect, and needs someone to limit", async (t) => {
  const limiter = newLimiter(t, await startServer(t));
  const redirect = () => Response.redirect("http://localhost/next");
  const request = new Request("http://localhost");
  const options = { policy: "three", subject: async () => "ada", charge: () => ({ cost: 2 }) };
  const response = await fetchLimit(limiter, options, redirect)(request);
  assert.deepEqual([response.status, response.headers.get("RateLimit-Remaining")], [302, "1"]);
  await assert.rejects(fetchLimit(limiter, { policy: "three" }, redirect)(request), MistakeError);
});

test("a cost above the limit is named, as the server names it", async (t) => {
  const options = { policy: "three", subject: () => "ada", charge: () => ({ cost: 4 }) };
  const handler = fetchLimit(newLimiter(t, await startServer(t)), options, () => new Response("hello"));
  const denial = await (await handler(new Request("http://localhost"))).json();
  assert.deepEqual([denial.wait_ms, denial.error], [-1, "the cost exceeds the limit"]);
});
