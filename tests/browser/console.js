// An admin's way through the console. tests/tests/console/browser.rs sets the scene, and runs this.

import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";

import { CONSOLE, launch, logIn } from "./browser.js";

let browser, page;
const complaints = [];

async function newPage() {
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && complaints.push(line.text()));
  page.on("request", (request) => request.url().startsWith(CONSOLE) || complaints.push(request.url()));
  return page;
}

const card = (name, on = page) => on.getByRole("region", { name, exact: true });
const button = (name, within = page) => within.getByRole("button", { name, exact: true });
const sees = (text, within = page) => within.getByText(text).first().waitFor();
const open = (name, on = page) => on.getByRole("navigation", { name: "Pages" }).getByRole("link", { name }).click();

before(async () => {
  browser = await launch();
  page = await newPage();
});
afterEach(() => assert.deepEqual(complaints.splice(0), []));
after(() => browser.close());

test("a wrong password is refused, and the right one lets in", async () => {
  await logIn(page, "root", "wrong");
  await sees("Wrong name or password", page.getByRole("alert"));
  await logIn(page, "root", "r00t-secret");
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  assert.equal(await page.evaluate(() => document.cookie), "");
});

test("the hot shard stands out, with its key", async () => {
  await sees(/Shard 5 of shop has .* times the mean load\. Its hottest key is users\.id = 37/);
  assert.deepEqual(await page.locator(".squares :is(.heat-4, .heat-5)").allTextContents(), ["5"]);
  await card("Statements a second").locator("path.line[d*=L]").first().waitFor({ state: "attached" });
  await page.getByRole("option", { selected: true, name: /^Shard 5:/ }).press("ArrowRight");
  await page.getByRole("heading", { name: "Shard 6" }).waitFor();
  await page.waitForResponse(/overview/);
  assert.equal(await page.locator(":focus").textContent(), "6");
  await button("Size").click();
  await page.getByRole("option", { name: /^Shard 6: .*KiB/ }).waitFor();
});

test("a replica is drained after a question, and restored", async () => {
  await page
    .getByRole("button", { name: /^Drain 127/ })
    .first()
    .click();
  await button("Drain", page.getByRole("dialog")).click();
  await sees("drained", card("Groups"));
  await page.getByRole("button", { name: /^Restore 127/ }).click();
  await card("Groups").getByText("drained").waitFor({ state: "detached" });
});

test("statements are listed as text, explained and located", async () => {
  await open("Statements");
  await button("Failing").click();
  await sees("SELECT `<img src=x onerror=alert(1)>` FROM users", card("Costliest"));
  assert.equal(await page.locator("main img").count(), 0);
  await button("Across shards").click();
  await button("SELECT name FROM users ORDER BY id LIMIT ?").click();
  await page.keyboard.insertText("3");
  await page.keyboard.press("Control+Enter");
  await sees("merge in order shards 0-15", card("Explain a statement"));
  await page.getByRole("textbox", { name: "Statement" }).fill("SELECT * FROM nothing");
  await button("Explain").click();
  await sees("doesn't exist", page.getByRole("alert"));
  await page.getByRole("textbox", { name: "Key" }).fill("37");
  await button("Locate").click();
  await sees("shop_5.users", card("Locate a key"));
});

test("an edit of the rules is checked and planned", async () => {
  await open("Rules");
  await sees("The file matches the rules in force.");
  for (const [from, to, expected] of [
    ["threads", "treads", /Line 4: .*threads/],
    ["users = {", 'orders = { key = "id" }\nusers = {', "shop.orders: new rule"],
  ]) {
    await page.getByRole("textbox").fill(process.env.RHUMB_RULES.replace(from, to));
    await button("Check and plan").click();
    await sees(expected, card("Try an edit"));
  }
});

test("a failed job shows its shard and its log, and is retried", async () => {
  await open("Jobs");
  await button("Trigger fragile").click();
  await button("Trigger", page.getByRole("dialog")).click();
  await page.getByRole("button", { name: /^Retry run/ }).waitFor();
  await open("Jobs");
  await page.getByRole("link", { name: "The last run of fragile" }).click();
  await sees("<b>no luck</b> on 3", card("Log of shard 3"));
  assert.deepEqual(await page.locator(".squares .failed").allTextContents(), ["3"]);
  await page.getByRole("button", { name: /^Retry run/ }).click();
  await button("Retry", page.getByRole("dialog")).click();
  await sees("16 succeeded", card("Shards"));
  await open("Jobs");
  await card("Dependencies")
    .getByRole("link")
    .filter({ hasText: /report.*succeeded/ })
    .waitFor();
});

test("triggers come by pages, and one is paused", async () => {
  await card("Schedules").getByRole("link", { name: "promotion" }).click();
  await button("Next").click();
  await sees("city-025", card("Triggers"));
  await page.getByRole("searchbox").fill("city-057");
  await button("Pause promotion for city-057").click();
  await button("Resume promotion for city-057").waitFor();
  await card("Triggers").getByRole("link", { name: "city-057" }).click();
  await sees("paused", page.locator(".facts"));
});

test("a read-only admin gets no buttons, and is told when the proxy is gone", async () => {
  const viewer = await newPage();
  await logIn(viewer, "viewer", "viewer-secret");
  await sees("replica", card("Groups", viewer));
  assert.equal(await card("Groups", viewer).getByRole("button").count(), 0);
  await viewer.context().setOffline(true);
  await sees("The proxy does not answer.", viewer.getByRole("alert"));
  await viewer.context().clearCookies();
  await viewer.context().setOffline(false);
  await sees("Your login has ended.", viewer);
});

test("the theme is kept, and a logout ends the login", async () => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await button("Switch between light and dark").click();
  await button("Log out").click();
  await button("Log in").waitFor();
  await page.reload();
  await button("Log in").waitFor();
  assert.notEqual(await background(), light);
});
