// Usage: node connect.js CLIENT PORT
const [name, port] = process.argv.slice(2);
const library = require(name);
const command = ["RL.TOKEN", "k", "10", "1"];

async function main() {
  if (name.startsWith("ioredis")) {
    const client = new library(Number(port), "127.0.0.1");
    console.log(String(await client.call(...command)));
    await client.quit();
  } else if (name.startsWith("redis")) {
    const client = library.createClient({ url: `redis://127.0.0.1:${port}` });
    await client.connect();
    console.log(String(await client.sendCommand(command)));
    await client.quit();
  } else {
    const client = await library.GlideClient.createClient({
      addresses: [{ host: "127.0.0.1", port: Number(port) }],
      requestTimeout: 30000, // its 250 ms is too little for a busy test machine
    });
    console.log(String(await client.customCommand(command)));
    client.close();
  }
}

main();
