// The official TypeScript clients, given only the endpoint's URL.
import assert from "node:assert/strict";
import { test } from "node:test";
import * as v2 from "@modelcontextprotocol/client";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { answer, consent, open } from "./person.js";
import { admin, startSite } from "./site.js";

const site = await startSite();
const endpoint = new URL("/mcp", site.origin);

// Keeper is what the SDK asks of an application: a place to keep things.
class Keeper {
  kept = {};
  redirectUrl = site.redirectURI;
  clientMetadata = { client_name: "TypeScript client", redirect_uris: [site.redirectURI], grant_types: ["authorization_code", "refresh_token"] };
  clientInformation = () => this.kept.client;
  saveClientInformation = (client) => void (this.kept.client = client);
  tokens = () => this.kept.tokens;
  saveTokens = (tokens) => void (this.kept.tokens = tokens);
  codeVerifier = () => this.kept.verifier;
  saveCodeVerifier = (verifier) => void (this.kept.verifier = verifier);
  discoveryState = () => this.kept.discovery;
  saveDiscoveryState = (discovery) => void (this.kept.discovery = discovery);
  redirectToAuthorization = (link) => void (this.kept.link = link);
  invalidateCredentials = (what) => (what === "all" ? (this.kept = {}) : delete this.kept[what]);
}

const sdk2 = (mode) => ({ ...v2, options: { versionNegotiation: { mode } }, finish: (query) => query, stepsUp: true });
const sdks = {
  "SDK 2 on 2026-07-28": sdk2({ pin: "2026-07-28" }),
  "SDK 2 on 2025-11-25": sdk2("legacy"),
  "SDK 1": { Client, StreamableHTTPClientTransport, UnauthorizedError, finish: (query) => query.get("code") },
};

async function exercise(t, sdk) {
  const keeper = new Keeper();
  let client, transport;
  function connect() {
    const opened = (client = new sdk.Client({ name: "e2e", version: "1" }, sdk.options));
    t.after(() => opened.close());
    transport = new sdk.StreamableHTTPClientTransport(endpoint, { authProvider: keeper });
    return client.connect(transport);
  }
  async function signIn(option) {
    const page = await open(t, keeper.kept.link);
    await page.getByRole("heading", { name: "TypeScript client wants access" }).waitFor();
    await consent(page, option, admin);
    await transport.finishAuth(sdk.finish(await answer(page)));
  }
  async function container(subaction) {
    const result = await client.callTool({ name: "arcane", arguments: { action: "container", subaction, id: "svc-04", envId: "default" } });
    return JSON.parse(result.content[0].text);
  }

  await assert.rejects(connect(), sdk.UnauthorizedError);
  await signIn("Read only");
  await connect();
  assert.notEqual((await container("get")).state, "running");

  // The client refreshes on the 401 that a token no longer in force gets.
  const first = keeper.tokens();
  keeper.saveTokens({ ...first, access_token: "spoilt" });
  assert.equal((await container("get")).name, "svc-04");
  assert.notEqual(keeper.tokens().refresh_token, first.refresh_token);
  assert.equal(keeper.tokens().scope, "rarcane:read");

  if (!sdk.stepsUp) {
    // It meets the 403 with a refresh, which cannot add a scope, until its tokens are cleared.
    await assert.rejects(container("start"), /403/);
    keeper.invalidateCredentials("tokens");
  }
  await assert.rejects(container("start"), sdk.UnauthorizedError);
  assert.notEqual(JSON.parse(site.cli("container", "get", "svc-04")).state, "running");
  await signIn("Read and change");
  assert.equal(keeper.tokens().scope, "rarcane:read rarcane:write");
  assert.equal((await container("start")).status, "done");
  assert.equal((await container("get")).state, "running");
  site.cli("container", "stop", "svc-04", "--confirm");

  // Once revoked it registers and asks again, with no help.
  const revoked = keeper.clientInformation().client_id;
  site.cli("oauth", "revoke", revoked);
  await assert.rejects(container("get"), sdk.UnauthorizedError);
  await signIn("Read only");
  assert.notEqual(keeper.clientInformation().client_id, revoked);
  assert.equal((await container("get")).state, "exited");
}

for (const [name, sdk] of Object.entries(sdks)) test(name, (t) => exercise(t, sdk));
