// Starts the built binaries for a test file, and ends them after it.
import { spawn } from "node:child_process";
import { on, once } from "node:events";
import { mkdtempSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { parseEnv } from "node:util";

const here = import.meta.dirname;
export const rarcane = join(here, "rarcane");

// start returns what the program wrote to a stream, up to the line that matches ready.
async function start(program, args, env, stream, ready) {
  const child = spawn(program, args, { env });
  const exited = once(child, "exit");
  after(() => (child.kill(), exited));
  let output = "";
  for await (const [line] of on(createInterface(child[stream]), "line", { close: ["close"] })) {
    output += line + "\n";
    if (ready.test(line)) return output;
  }
  throw new Error(`${program} ended before it was ready:\n${output}`);
}

// simulate returns a whole environment for rarcane. Nothing is inherited, so no
// variable can point it at a real Arcane.
export async function simulate() {
  const output = await start(join(here, "demo"), ["-arcane-only"], {}, "stdout", /^RARCANE_API_KEY=/);
  return { ...parseEnv(output), RARCANE_HOME: mkdtempSync(join(here, "home-")) };
}

// serve returns the URL of a daemon's MCP endpoint. The suite's rebinding
// scenario needs the daemon's own origin allowed, so the port is chosen first.
export async function serve(env) {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");

  const origin = `http://127.0.0.1:${port}`;
  const settings = { ...env, RARCANE_MCP_PORT: `${port}`, RARCANE_MCP_ALLOWED_ORIGINS: origin };
  await start(rarcane, ["serve"], settings, "stderr", /"listening"/);
  return `${origin}/mcp`;
}
