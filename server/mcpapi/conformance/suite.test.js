// The official suite's scenarios that apply to a server without its fixture tools.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { serve, simulate } from "./daemon.js";

const both = ["tools-list", "resources-list", "prompts-list", "dns-rebinding-protection", "server-sse-multiple-streams"];
const scenarios = {
  "2025-11-25": [...both, "server-initialize", "server-session-lifecycle", "ping"],
  "2026-07-28": [...both, "server-stateless", "caching", "sep-2164-resource-not-found", "http-header-validation"],
};

// The suite sends no token, so this is a loopback daemon without a credential.
const url = await serve(await simulate());

for (const [version, names] of Object.entries(scenarios)) {
  for (const name of names) {
    test(`${version} ${name}`, (t) => {
      const args = ["server", "--url", url, "--spec-version", version, "--scenario", name, "--expected-failures", "expected-failures.yaml"];
      const { status, stdout, stderr } = spawnSync("node_modules/.bin/conformance", args, { encoding: "utf8" });
      assert.equal(status, 0, stdout + stderr);
      // A scenario that the suite skips exits 0 too.
      const [tally] = stdout.match(/Passed: [1-9].*/) ?? assert.fail(`no check ran:\n${stdout}`);
      t.diagnostic(tally);
    });
  }
}
