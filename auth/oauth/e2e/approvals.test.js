// From the link in a notification to the change itself, on a phone.
import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { inspect, openOnPhone } from "./person.js";
import { admin, listen, startSite } from "./site.js";

const hostile = `<img src=x onerror=alert(1)><button>Approve</button>\u202e${"W".repeat(60)}`;

const phone = new EventEmitter();
const [, notifyPort] = await listen(async (request, response) => {
  phone.emit("message", await json(request));
  response.end();
});

const site = await startSite({
  settings: { RARCANE_NOTIFY_URL: `http://127.0.0.1:${notifyPort}`, RARCANE_NOTIFY_FORMAT: "json", RARCANE_MONITOR_INTERVAL: "off", RARCANE_WAIT: "5m" },
  policy: `require_approval = ["project.apply", "container.stop"]\n[callers."user:${admin}"]\nscopes = ["read", "approve"]\n`,
  // Docker would refuse such a name, but a host that has been taken over can report anything.
  rewrite: (reply) => reply.replaceAll("svc-03", hostile),
});
const agent = site.cli("token", "create", "agent", "--scopes", "write").trim();
const approver = site.cli("token", "create", "phone", "--scopes", "approve").trim();
await new Promise((resolve) => setTimeout(resolve, 1100)); // The daemon reads the tokens once a second.

async function call(operation, id, params) {
  const [action, subaction] = operation.split(".");
  const message = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "arcane", arguments: { action, subaction, envId: "default", id, params } } };
  const headers = { Authorization: `Bearer ${agent}`, "Content-Type": "application/json", Accept: "application/json, text/event-stream" };
  const reply = await (await fetch(`${site.origin}/mcp`, { method: "POST", headers, body: JSON.stringify(message) })).text();
  return JSON.parse(JSON.parse(reply.slice(reply.indexOf("{"))).result.content[0].text);
}

// ask makes a call that needs approval, and returns the link that reaches the phone.
async function ask(...args) {
  const heard = once(phone, "message");
  const refusal = await call(...args);
  assert.equal(refusal.code, "approval_required", JSON.stringify(refusal));
  const [{ link }] = await heard;
  assert.equal(link, refusal.details.url);
  return { link, id: refusal.details.approval };
}

async function signInWithToken(t, link) {
  const page = await openOnPhone(t, link);
  await page.getByLabel("token with the approve scope").fill(approver);
  await page.getByRole("button", { name: "Sign in" }).tap();
  await page.getByText("Signed in as token:phone").waitFor();
  return page;
}

const button = (page, name) => page.getByRole("button", { name, exact: true });
const outcome = (page) => page.getByRole("status").innerText();
const moveShop = (from, to) => ["project.apply", "shop", { edits: [{ old: from, new: to }], settle: 1 }];
const shopFile = async () => (await call("project.compose", "shop")).composeContent;

test("sign in with OAuth, read the diff, approve, and the waiting call goes ahead", async (t) => {
  const change = moveShop("Europe/Berlin", "Europe/Rome");
  const { link, id } = await ask(...change);
  const waiting = call("approval.wait", id).then((decision) => (decision.status === "approved" ? call(...change) : decision));

  const page = await openOnPhone(t, link);
  assert.doesNotMatch(await page.content(), /shop|token:agent/);
  await inspect(page, "approve-sign-in");
  await page.getByRole("link", { name: "Continue with" }).tap();
  await page.getByRole("textbox").fill(admin);
  await page.getByRole("button", { name: "Log in" }).tap();
  await page.waitForURL(link);

  assert.match(await page.locator("main").innerText(), /project\.apply shop[^]*token:agent[^]*default/);
  assert.match(await page.locator(".diff .removed").innerText(), /Europe\/Berlin/);
  assert.match(await page.locator(".diff .added").innerText(), /Europe\/Rome/);
  assert.doesNotMatch(await page.content(), /CANARY/);
  await inspect(page, "approve-request");
  assert.match(await shopFile(), /Europe\/Berlin/);

  await button(page, "Approve").dblclick();
  assert.match(await outcome(page), /^Approved/);
  await inspect(page, "approve-approved");
  assert.equal((await waiting).status, "done");
  assert.match(await shopFile(), /Europe\/Rome/);

  site.cli("oauth", "revoke", `user:${admin}`);
  await page.reload();
  await page.getByRole("heading", { name: "Sign in to approve" }).waitFor();
});

test("sign in with a token and deny, and the reason reaches the agent", async (t) => {
  const { link, id } = await ask("container.stop", "svc-01");
  const waiting = call("approval.wait", id);
  const page = await signInWithToken(t, link);
  await page.getByLabel("Reason").fill("Not during the film");
  await button(page, "Deny").tap();
  assert.match(await outcome(page), /^Denied[^]*Not during the film/);
  await inspect(page, "approve-denied");
  const { code, details } = await waiting;
  assert.deepEqual([code, details.reason], ["forbidden", "Not during the film"]);
  assert.equal((await call("container.get", "svc-01")).state, "running");
});

test("a request that expires while it is shown cannot be approved", async (t) => {
  const { link, id } = await ask("container.stop", "svc-02");
  const page = await signInWithToken(t, link);
  const file = join(site.home, "approvals", `${id}.json`);
  const stored = readFileSync(file, "utf8");
  writeFileSync(file, stored.replace(/"expires": ?"[^"]+"/, `"expires":"${new Date(Date.now() - 1000).toISOString()}"`));
  await button(page, "Approve").tap();
  assert.match(await page.getByRole("alert").innerText(), /was not taken/);
  assert.match(await outcome(page), /^Expired/);
  assert.equal(await button(page, "Approve").count(), 0);
  await inspect(page, "approve-expired");
  await ask("container.stop", "svc-02");
});

test("a hostile container name stays text", async (t) => {
  const { items } = await call("container.list", undefined, { query: "onerror" });
  const page = await signInWithToken(t, (await ask("container.stop", items[0].id)).link);
  assert.ok((await page.locator("main").innerText()).includes(hostile.replace("\u202e", "[U+202E]")));
  assert.deepEqual([await page.locator("img").count(), await button(page, "Approve").count()], [0, 1]);
  await inspect(page, "approve-hostile");
  await page.getByRole("link", { name: "All requests" }).tap();
  await page.getByRole("link", { name: "container.stop" }).first().waitFor();
  await inspect(page, "approve-list");
});

test("a request that changed after it was shown needs a new approval", async (t) => {
  const change = moveShop("Europe/Rome", "Europe/Oslo");
  const editBehindItsBack = (marker) => call("project.update", "shop", { edits: [{ old: "services:", new: `# ${marker}\nservices:` }] });
  const page = await signInWithToken(t, (await ask(...change)).link);

  // The agent asks again before the person has answered.
  assert.equal((await editBehindItsBack("first")).status, "done");
  const second = await ask(...change);
  await button(page, "Approve").tap();
  assert.match(await page.getByRole("alert").innerText(), /no longer the one that was shown/);
  assert.match(await outcome(page), /has changed/);
  await inspect(page, "approve-changed");

  // The person answers first, and their yes does not cover what came after.
  await page.goto(second.link);
  assert.equal((await editBehindItsBack("second")).status, "done");
  await button(page, "Approve").tap();
  assert.match(await outcome(page), /^Approved/);
  await ask(...change);
  assert.doesNotMatch(await shopFile(), /Oslo/);
});
