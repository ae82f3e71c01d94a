// The servers of a sign-in: the issuer, rarcane with its simulated Arcane, and
// the page at which a client takes its code. They end with the test file.
import { execFileSync, spawn } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after } from "node:test";
import { parseEnv } from "node:util";
import Provider from "oidc-provider";

const here = import.meta.dirname;
export const admin = "admin@example.com";

export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  after(() => server.close().closeAllConnections());
  return [server, server.address().port];
}

// launch resolves with the program's output once that matches ready.
function launch(program, args, env, ready) {
  const child = spawn(join(here, program), args, { env });
  const exited = once(child, "exit");
  after(() => (child.kill(), exited));
  return new Promise((resolve, reject) => {
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (data) => ready.test((output += data)) && resolve(output));
    }
    exited.then(() => reject(new Error(`${program} ended before it was ready:\n${output}`)), reject);
  });
}

// The issuer is on localhost and rarcane on 127.0.0.1, which a browser takes for
// two sites. It has its own login page: the stock one loads a font from the web.
async function startIssuer(client) {
  const [server, port] = await listen();
  const issuer = new Provider(`http://localhost:${port}`, {
    clients: [client],
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    cookies: { keys: [randomUUID()] },
    claims: { email: ["email", "email_verified"] },
    findAccount: (_, email) => ({ accountId: email, claims: () => ({ sub: email, email, email_verified: true }) }),
    features: { devInteractions: { enabled: false } },
    pkce: { required: () => true },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
  });
  const protocol = issuer.callback();
  server.on("request", async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return protocol(request, response);
    if (request.method === "GET") {
      return response.setHeader("Content-Type", "text/html").end(`<form method="post"><input name="email"><button>Log in</button></form>`);
    }
    const accountId = new URLSearchParams(await text(request)).get("email");
    const grant = new issuer.Grant({ accountId, clientId: client.client_id });
    grant.addOIDCScope("openid email");
    await issuer.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
  });
  return issuer.issuer;
}

// rewriting returns the address of a proxy that passes each of Arcane's replies through rewrite.
async function rewriting(arcane, rewrite) {
  const [, port] = await listen(async (request, response) => {
    const headers = { "X-Api-Key": request.headers["x-api-key"] ?? "", "Content-Type": request.headers["content-type"] ?? "" };
    const reply = await fetch(arcane + request.url, { method: request.method, headers, body: (await text(request)) || undefined });
    response.writeHead(reply.status, { "Content-Type": reply.headers.get("content-type") ?? "" }).end(rewrite(await reply.text()));
  });
  return `http://127.0.0.1:${port}`;
}

// startSite returns rarcane's origin and home, a redirect URI for clients, and a way to run the CLI.
export async function startSite({ settings, policy, rewrite } = {}) {
  const [, appPort] = await listen((_, response) => response.end("Back in the app."));
  // The public URL is a setting, so its port is chosen first.
  const [probe, port] = await listen();
  const origin = `http://127.0.0.1:${port}`;
  const client = { client_id: "rarcane", client_secret: randomUUID(), redirect_uris: [`${origin}/auth/google/callback`] };

  // Nothing is inherited, so no variable can point rarcane at a real Arcane or at Google.
  const env = {
    ...parseEnv(await launch("demo", ["-arcane-only"], {}, /RARCANE_API_KEY=.*\n/)),
    RARCANE_HOME: mkdtempSync(join(here, "home-")),
    RARCANE_MCP_PORT: `${port}`,
    RARCANE_MCP_PUBLIC_URL: origin,
    RARCANE_MCP_AUTH_MODE: "oauth",
    RARCANE_MCP_AUTH_ADMIN_EMAIL: admin,
    RARCANE_MCP_OIDC_ISSUER: await startIssuer(client),
    RARCANE_MCP_GOOGLE_CLIENT_ID: client.client_id,
    RARCANE_MCP_GOOGLE_CLIENT_SECRET: client.client_secret,
    ...settings,
  };
  if (policy) writeFileSync(join(env.RARCANE_HOME, "policy.toml"), policy);
  if (rewrite) env.RARCANE_API_URL = await rewriting(env.RARCANE_API_URL, rewrite);
  await once(probe.close(), "close");
  await launch("rarcane", ["serve"], env, /"listening"/);
  const cli = (...args) => execFileSync(join(here, "rarcane"), args, { env, encoding: "utf8", stdio: "pipe" });
  return { origin, home: env.RARCANE_HOME, redirectURI: `http://127.0.0.1:${appPort}/callback`, cli };
}
