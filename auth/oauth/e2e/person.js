// Chromium, with scripts off and no name but loopback's resolving.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after } from "node:test";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"],
});
after(() => browser.close());

// open shows an address in a browser with no cookies.
export async function open(t, address, device) {
  const context = await browser.newContext({ javaScriptEnabled: false, ...device });
  t.after(() => context.close());
  const page = await context.newPage();
  await page.goto(`${address}`);
  return page;
}

// openOnPhone leaves scripts on, as a phone does, so that one that got into a page would run.
export const openOnPhone = (t, address) => open(t, address, { viewport: { width: 390, height: 844 }, hasTouch: true, javaScriptEnabled: true });

// consent picks an option on the consent page, and logs in at the issuer.
export async function consent(page, option, email) {
  await page.getByRole("radio", { name: option }).check();
  await page.getByRole("button", { name: "Continue with" }).click();
  await page.getByRole("textbox").fill(email);
  await page.getByRole("button", { name: "Log in" }).click();
}

// answer waits until the browser is back at the client, and returns the query.
export async function answer(page) {
  await page.getByText("Back in the app.").waitFor();
  return new URL(page.url()).searchParams;
}

const screens = {
  narrow: [320, 568, "light"],
  phone: [390, 844, "light"],
  "phone-dark": [390, 844, "dark"],
  desktop: [1280, 800, "light"],
};

// inspect checks that the page has its style, and fits each screen's width.
export async function inspect(page, name) {
  const viewport = page.viewportSize();
  for (const [screen, [width, height, colorScheme]] of Object.entries(screens)) {
    await page.setViewportSize({ width, height });
    await page.emulateMedia({ colorScheme });
    if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${screen}.png`), fullPage: true });
    const seen = await page.evaluate(() => ({ width: document.documentElement.scrollWidth, styles: document.styleSheets.length }));
    assert.deepEqual(seen, { width, styles: 1 }, `${name} on ${screen}`);
  }
  await page.setViewportSize(viewport);
}
