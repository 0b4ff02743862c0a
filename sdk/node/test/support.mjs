import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Limiter } from "rlserver";

/** Long enough for a busy machine. */
export const PATIENCE_MS = 20_000;

/** Resolves to the first truthy result of `attempt`. */
export async function eventually(attempt) {
  const deadline = Date.now() + PATIENCE_MS;
  while (Date.now() < deadline) {
    const result = await attempt();
    if (result) return result;
    await sleep(10);
  }
  throw new Error(`never came true: ${attempt}`);
}

export async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

export async function freePort() {
  const server = createServer();
  const port = await listen(server);
  await once(server.close(), "close");
  return port;
}

function isListening(port) {
  return new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1", () => {
      socket.destroy();
      resolve(true);
    });
    socket.on("error", () => resolve(false));
  });
}

/** Starts an rlserver that ends with the test. */
export async function startServer(t, { port, policies = "test/policies.yaml", flags = [] } = {}) {
  port ??= await freePort();
  const args = ["--bind", "127.0.0.1", "--port", port, "--policies", policies, ...flags];
  const child = spawn(process.env.RLSERVER_BINARY, args, { stdio: "ignore" });
  t.after(() => child.kill("SIGKILL"));
  await eventually(() => {
    assert.equal(child.exitCode, null, "rlserver did not start");
    return isListening(port);
  });
  return { port, child };
}

export function newLimiter(t, { port }, options = {}) {
  const limiter = new Limiter({ url: `127.0.0.1:${port}`, onOutage: "allow", timeoutMs: PATIENCE_MS, ...options });
  t.after(() => limiter.close());
  return limiter;
}

/** Starts a relay to a server, which records what clients send, and can lose a reply or stall new clients. */
export async function startRelay(t, server) {
  const relay = {
    sockets: [],
    sent: "",
    dropsNextReply: false,
    isStalled: false,
    count: (word) => relay.sent.split(word).length - 1,
  };
  const listener = createServer((client) => {
    const upstream = connect(server.port, "127.0.0.1");
    relay.sockets.push(client);
    client.on("data", (data) => {
      relay.sent += data;
      upstream.write(data);
    });
    if (relay.isStalled) client.pause();
    upstream.on("data", (data) => {
      if (relay.dropsNextReply) client.destroy();
      else client.write(data);
      relay.dropsNextReply = false;
    });
    client.on("error", () => {}).on("close", () => upstream.destroy());
    upstream.on("error", () => {}).on("close", () => client.destroy());
  });
  t.after(() => listener.close());
  relay.port = await listen(listener);
  return relay;
}
