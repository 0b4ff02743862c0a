// Twenty workers that call the benchmark's provider under bottleneck's limits, which are kept in Redis.
const Bottleneck = require("bottleneck");

const [provider, port, windowMs] = process.argv.slice(2);
const inRedis = { datastore: "ioredis", Redis: require("ioredis5"), clientOptions: { port: Number(port) }, heartbeatInterval: 20 };

/** @param {number} amount */
const perWindow = (amount) => ({ reservoir: amount, reservoirRefreshAmount: amount, reservoirRefreshInterval: Number(windowMs) });

const requests = new Bottleneck({ ...inRedis, ...perWindow(60), id: "requests", maxConcurrent: 5 });
const tokens = new Bottleneck({ ...inRedis, ...perWindow(40_000), id: "tokens" });

async function work() {
  for (;;) {
    const job = /** @type {{ Estimate: number, Tokens: number }} */ (await (await fetch(`${provider}/job`)).json());
    if (job.Tokens === 0) return;
    const call = () => fetch(`${provider}/call?tokens=${job.Tokens}`, { method: "POST" });
    const reply = await tokens.schedule({ weight: job.Estimate }, () => requests.schedule(call));
    await tokens.incrementReservoir(job.Estimate - (reply.ok ? job.Tokens : 0));
  }
}

Promise.all(Array.from({ length: 20 }, work)).then(() => process.exit());
