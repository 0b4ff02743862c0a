// Sends one call through ioredis, whose reply may be lost.
// Its arguments are single or cluster, a port, and whether to leave resending on.
const Redis = require("ioredis");

const [mode, port, resends] = process.argv.slice(2);
const node = { host: "127.0.0.1", port: Number(port) };
const redisOptions = resends === "true" ? {} : { maxRetriesPerRequest: 0, autoResendUnfulfilledCommands: false };
const clusterOptions = resends === "true" ? {} : { retryDelayOnFailover: 0, redisOptions };
const client = mode === "cluster" ? new Redis.Cluster([node], clusterOptions) : new Redis({ ...node, ...redisOptions });
client.on("error", () => {});
client.call("RL.TOKEN", "k", 10, 1).catch(() => {}).finally(() => client.disconnect());
