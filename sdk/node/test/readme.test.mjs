import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { eventually, freePort, PATIENCE_MS, startServer } from "./support.mjs";

const readme = readFileSync("node_modules/rlserver/README.md", "utf8");
const examples = Array.from(readme.matchAll(/^```js\n(.*?)^```/gms), ([, code]) => code);
assert.ok(examples.length > 0);

for (const [index, example] of examples.entries()) {
  test(`README example ${index + 1}`, async (t) => {
    const policies = example.includes('"provider"') ? "examples/outbound/policies.yaml" : "examples/policies.yaml";
    const server = await startServer(t, { policies });
    const appPort = await freePort();
    // Only the ports and the deadline differ from what a reader runs.
    const code = example.replace(/6379"|\b3000\b/g, (port) =>
      port === "3000" ? appPort : `${server.port}", timeoutMs: ${PATIENCE_MS}`,
    );
    const app = spawn(process.execPath, ["--input-type=module", "-e", code], { stdio: ["ignore", "ignore", 2] });
    t.after(() => app.kill());

    if (example.includes(".listen(")) {
      const response = await eventually(() => fetch(`http://localhost:${appPort}`).catch(() => undefined));
      assert.equal(await response.text(), "hello");
      assert.ok(response.headers.has("RateLimit-Remaining"));
    } else {
      assert.deepEqual(await once(app, "exit"), [0, null]);
    }
  });
}
