// Uses the dashboard of a real cluster as an operator would. integration/web_browser_test.go starts both.

import assert from "node:assert/strict";
import { join } from "node:path";
import { chromium } from "playwright-core";

/** @type {(name: string) => string} */
const setting = (name) => process.env[name] ?? assert.fail(`${name} is not set: run "make test-browser"`);

const url = setting("DASHBOARD");
const browser = await chromium.launch({
  executablePath: setting("CHROMIUM"),
  args: ["--disable-gpu", "--disable-quic"],
});
const desktop = { width: 1280, height: 800 };
const page = await browser.newPage({ viewport: desktop });
page.setDefaultTimeout(60e3);
const dialog = page.getByRole("dialog");

/** @type {string[]} */
const complaints = [];
page.on("pageerror", (error) => complaints.push(error.message));
page.on("request", (request) => request.url().startsWith(url) || complaints.push(`it loaded ${request.url()}`));
page.on(
  "console",
  (message) => message.text().startsWith("Failed to load resource") || complaints.push(message.text()),
);

/** @type {(selector: string, text: string) => Promise<void>} */
const see = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

/** @type {(name: string) => import("playwright-core").Locator} */
const button = (name) => page.getByRole("button", { name, exact: true });

/** @param {string} name */
async function confirm(name) {
  await dialog.getByRole("button", { name }).click();
  await dialog.waitFor({ state: "hidden" });
}

/** @param {string} user @param {string} password */
async function typeLogin(user, password) {
  await dialog.getByLabel("User").fill(user);
  await dialog.getByLabel("Password").fill(password);
}

/** @param {string} name */
async function picture(name) {
  const directory = process.env.PICKET_SCREENSHOTS;
  if (directory) await page.screenshot({ path: join(directory, `${name}.png`), fullPage: true });
}

/** @param {string} name */
async function fitsEveryScreen(name) {
  await picture(name);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await picture(`${name}-dark`);
  await page.setViewportSize({ width: 375, height: 740 });
  await picture(`${name}-phone`);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
  await page.emulateMedia({ colorScheme: "light" });
  await page.setViewportSize(desktop);
}

async function signsInWithTheMonitorsUsers() {
  await page.goto(url);
  await typeLogin("", "wrong");
  await dialog.getByRole("button", { name: "Sign in" }).click();
  await see("dialog [role=alert]", "Wrong user or password");
  await typeLogin("viewer", "look");
  await confirm("Sign in");
  await see(".node.master", setting("MASTER"));
  assert.ok((await button("Switch over…").isDisabled()) && (await button("Pause…").isDisabled()));
  await button("Sign out viewer").click();
  await typeLogin("", setting("PASSWORD"));
  await confirm("Sign in");
}

async function followsAFailover() {
  await see(".tile.good", "Ready");
  await page.locator("path.series").first().waitFor({ state: "attached" });
  process.kill(Number(setting("MASTER_PID")), "SIGKILL");
  await see(".broken .node.replica", setting("MASTER"));
  await see(".operation summary", "Promoted");
  await see(".phases", "Repoint replicas");
  await see(".problems", `picket forget ${setting("MASTER")}`);
  await see(".candidates .chosen", await page.locator(".node.master code").innerText());
  assert.ok((await page.locator(".operation[open] .vote").count()) >= 2);
  await see(".tile.good", "Ready");
  await fitsEveryScreen("failover");
}

async function switchesOverOnlyWhenConfirmed() {
  const target = await page.locator(".linked > .node.replica code").innerText();
  await button("Switch over…").click();
  await see("dialog .chosen", target);
  await picture("confirmation");
  await confirm("Cancel");
  await button("Switch over…").click();
  await confirm("Switch over");
  await see(".node.master", target);
  await see(".operation:has-text('Switchover') summary", "Promoted");
}

async function pausesAndResumes() {
  await button("Pause…").click();
  await confirm("Pause");
  await see(".heading .badge", "Paused");
  await button("Resume…").click();
  await confirm("Resume");
  await button("Pause…").waitFor();
}

/** A thousand real groups would not fit a test machine, so these rows are made up. */
async function staysUsableWithAThousandGroups() {
  const markup = `<img src=x onerror=alert(1)>&"'${"w".repeat(60)}`;
  await page.route("**/api/dashboard*", async (route) => {
    /** @type {import("../static/types.js").Page} */
    const real = await (await route.fetch()).json();
    const rows = Array.from({ length: 1000 }, (_, i) => ({
      name: i === 700 ? markup : `shard-${String(i).padStart(3, "0")}`,
      state: i === 700 ? "down" : i % 97 === 5 ? "warning" : "healthy",
      master: `10.0.${i % 4}.${i % 250}:6379`,
      epoch: i % 7,
      replicas: 2,
      linked: i % 97 === 5 ? 1 : 2,
      lag: (i * 7919) % 5000,
    }));
    const recent = real.detail?.group.history?.map((operation) => ({ group: markup, operation }));
    await route.fulfill({ json: { ...real, detail: undefined, group_count: rows.length, rows, recent } });
  });
  await see(".groups tbody tr:first-child", markup);
  assert.equal(await page.locator("main img").count(), 0);
  assert.equal(await page.locator(".squares a").count(), 1000);
  await fitsEveryScreen("thousand");

  await page.getByRole("searchbox").pressSequentially("d-99");
  await page.waitForResponse("**/api/dashboard*");
  await page.keyboard.type("9");
  assert.deepEqual(await page.locator(".groups .name").allInnerTexts(), ["shard-999"]);
  await page.unrouteAll({ behavior: "wait" });
}

async function saysWhenItIsOutOfDate() {
  process.kill(Number(setting("MONITOR_PID")), "SIGKILL");
  await see(".banner", "Out of date");
  await see("main [role=alert]", "does not answer");
}

try {
  for (const step of [
    signsInWithTheMonitorsUsers,
    followsAFailover,
    switchesOverOnlyWhenConfirmed,
    pausesAndResumes,
    staysUsableWithAThousandGroups,
    saysWhenItIsOutOfDate,
  ]) {
    console.log(`${Math.round(performance.now())} ms: ${step.name}`);
    await step();
    assert.deepEqual(complaints, []);
  }
} catch (error) {
  console.log(complaints, await page.locator("body").innerText());
  throw error;
} finally {
  await browser.close();
}
