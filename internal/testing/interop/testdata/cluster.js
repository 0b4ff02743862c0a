// Spends from 30 keys through ioredis in cluster mode, and prints what remains of each.
const Redis = require("ioredis");

(async () => {
  const cluster = new Redis.Cluster([{ host: "127.0.0.1", port: Number(process.argv[2]) }]);
  let remaining = "";
  for (let i = 0; i < 30; i++) {
    remaining += (await cluster.call("RL.FIXED", `key${i}`, 9, "1d", "FROMFIRST"))[2];
  }
  console.log(`${cluster.nodes("master").length} nodes: ${remaining}`);
  cluster.disconnect();
})();
