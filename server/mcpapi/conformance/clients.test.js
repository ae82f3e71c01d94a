// The official TypeScript clients, on each protocol and transport.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as V2Stdio } from "@modelcontextprotocol/client/stdio";
import { Client as V1Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as V1Stdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as V1HTTP } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { rarcane, serve, simulate } from "./daemon.js";

const env = await simulate();
const token = randomBytes(32).toString("hex");
const url = new URL(await serve({ ...env, RARCANE_MCP_TOKEN: token, RARCANE_MCP_TOKEN_SCOPES: "read,write" }));

const sdk2 = (mode) => ({
  Client: v2.Client, HTTP: v2.StreamableHTTPClientTransport, Stdio: V2Stdio,
  elicit: "elicitation/create", options: { versionNegotiation: { mode } },
  callTool: (client, params, options) => client.callTool(params, options),
});
const sdks = {
  "SDK 1": {
    Client: V1Client, HTTP: V1HTTP, Stdio: V1Stdio, elicit: ElicitRequestSchema,
    callTool: (client, params, options) => client.callTool(params, undefined, options),
  },
  "SDK 2 on 2025-11-25": sdk2("legacy"),
  "SDK 2 on 2026-07-28": sdk2({ pin: "2026-07-28" }),
};
const transports = {
  HTTP: (sdk) => new sdk.HTTP(url, { requestInit: { headers: { Authorization: `Bearer ${token}` } } }),
  stdio: (sdk) => new sdk.Stdio({ command: rarcane, args: ["mcp"], env, stderr: "ignore" }),
};

async function exercise(t, sdk, transport) {
  const client = new sdk.Client({ name: "conformance", version: "1" }, { ...sdk.options, capabilities: { elicitation: { form: {} } } });
  const faults = [], questions = [];
  let reply;
  client.onerror = (error) => faults.push(error);
  client.setRequestHandler(sdk.elicit, ({ params }) => {
    questions.push(params.message);
    return reply ? { action: "accept", content: { [params.requestedSchema.required[0]]: reply } } : { action: "decline" };
  });
  await client.connect(transport);
  t.after(() => client.close());

  async function call(operation, id, options) {
    const [action, subaction] = operation.split(".");
    const result = await sdk.callTool(client, { name: "arcane", arguments: { action, subaction, id, envId: "default" } }, options);
    assert.equal(result.content.length, 1);
    assert.equal(result.structuredContent, undefined);
    const body = JSON.parse(result.content[0].text);
    assert.equal(result.isError ?? false, "code" in body);
    return body;
  }
  const stateOf = async (name) => (await call("container.list")).items.find((row) => row.name === name).state;

  assert.match(client.getInstructions(), /help/);
  assert.deepEqual((await client.listTools()).tools.map((tool) => tool.name), ["arcane"]);
  assert.ok((await client.getPrompt({ name: "quick_start" })).messages.length > 0);
  const { contents } = await client.readResource({ uri: "rarcane://schema/mcp-tool" });
  assert.match(JSON.stringify(JSON.parse(contents[0].text)), /subaction/);

  assert.equal((await call("status")).status, "ok");
  assert.equal((await call("container.list")).total, 30);
  assert.equal((await call("container.get", "no-such-thing")).code, "not_found");

  assert.equal((await call("container.start", "svc-04")).status, "done");
  for (reply of [undefined, "no"]) {
    assert.equal((await call("container.stop", "svc-04")).code, "confirmation_required");
    assert.equal(await stateOf("svc-04"), "running");
  }
  reply = "yes";
  assert.equal((await call("container.stop", "svc-04")).status, "done");
  assert.equal(await stateOf("svc-04"), "exited");
  assert.equal(questions.filter((question) => question.includes("svc-04")).length, 3);
  assert.deepEqual(faults, []);

  const progress = [];
  assert.equal((await call("project.pull", "shop", { onprogress: (step) => progress.push(step) })).status, "done");
  assert.ok(progress.length > 0, "no progress arrived");
}

for (const [sdkName, sdk] of Object.entries(sdks)) {
  for (const [transportName, transport] of Object.entries(transports)) {
    test(`${sdkName} over ${transportName}`, (t) => exercise(t, sdk, transport(sdk)));
  }
}
