// Usage: node functions.js single|cluster PORT
// For each client, prints how many of five calls on each of eight keys pass a limit of three.
const fs = require("node:fs");
const IORedis = require("ioredis");
const redis = require("redis");

const [mode, port] = process.argv.slice(2);
const library = fs.readFileSync("testdata/limiter.lua", "utf8");
const url = `redis://127.0.0.1:${port}`;

async function report(name, call) {
  let allowed = 0;
  for (let i = 0; i < 40; i++) {
    allowed += (await call(name + (i % 8)))[0];
  }
  console.log(name, allowed);
}

async function main() {
  const io = mode === "cluster" ? new IORedis.Cluster([url]) : new IORedis(url);
  await io.function("LOAD", "REPLACE", library);
  await report("ioredis", (key) => io.fcall("sliding_log", 1, key, 3, 3600));

  const client = mode === "cluster" ? redis.createCluster({ rootNodes: [{ url }] }) : redis.createClient({ url });
  await client.connect();
  await client.functionLoad(library, { REPLACE: true });
  await client.functionListWithCode();
  await report("node-redis", (key) => client.fCall("sliding_log", { keys: [key], arguments: ["3", "3600"] }));
  process.exit(0);
}

main();
