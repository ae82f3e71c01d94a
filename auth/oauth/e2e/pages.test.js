// The pages, as a browser shows them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { answer, consent, inspect, open } from "./person.js";
import { startSite } from "./site.js";

const site = await startSite();

async function link(name, redirectURI, more) {
  const registered = await fetch(`${site.origin}/register`, { method: "POST", body: JSON.stringify({ client_name: name, redirect_uris: [redirectURI] }) });
  const { client_id } = await registered.json();
  const query = { client_id, response_type: "code", state: "kept", code_challenge: "c".repeat(43), code_challenge_method: "S256", ...more };
  return `${site.origin}/authorize?${new URLSearchParams(query)}`;
}

test("the consent page names the client and where the code goes", async (t) => {
  const page = await open(t, await link("Example Chat", "https://chat.example/callback"));
  assert.match(await page.locator("main").innerText(), /Example Chat wants access[^]*chat\.example[^]*Read only[^]*Read and change/);
  await inspect(page, "consent");
});

test("a client's text stays text, however long", async (t) => {
  const name = `<img src=x><b>${"W".repeat(40)}</b>`;
  const host = `chat.example.${"a".repeat(60)}.other.example`;
  const page = await open(t, await link(name, `https://${host}/callback`, { scope: "rarcane:write rarcane:secrets rarcane:approve" }));
  assert.equal(await page.locator("h1 bdi").innerText(), name);
  await page.getByText(host).waitFor();
  await inspect(page, "consent-long");
});

test("cancelling tells the client", async (t) => {
  const page = await open(t, await link("Example Editor", site.redirectURI, { scope: "rarcane:read" }));
  await inspect(page, "consent-local");
  await page.getByRole("button", { name: "Cancel" }).click();
  const query = await answer(page);
  assert.deepEqual([query.get("error"), query.get("state"), query.get("code")], ["access_denied", "kept", null]);
});

test("a person who is not on the list is told why", async (t) => {
  const page = await open(t, await link("Example Editor", site.redirectURI));
  await consent(page, "Read only", "stranger@example.com");
  assert.equal(await page.getByRole("alert").innerText(), "stranger@example.com is not allowed to use this server.");
  await inspect(page, "refused");
  await page.getByRole("link", { name: "Return to the app" }).click();
  assert.equal((await answer(page)).get("error"), "access_denied");
});

test("a redirect URI that does not match leads nowhere", async (t) => {
  const page = await open(t, await link("Example Chat", "https://chat.example/callback", { redirect_uri: site.redirectURI }));
  assert.match(await page.getByRole("alert").innerText(), /not one that the app registered/);
  assert.equal(await page.getByRole("link").count(), 0);
  await inspect(page, "mismatch");
});
