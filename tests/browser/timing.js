// For `scripts/bench console`: prints the milliseconds from asking for each page until it is painted with its data.
// Arguments: user, password, rounds, and the pages' addresses.

import { CONSOLE, launch, logIn } from "./browser.js";

const [user, password, rounds, ...addresses] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
await page.addInitScript(() => {
  window.painted = new Promise((resolve) => {
    const look = () =>
      document.querySelector("main[aria-busy=false]") &&
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    new MutationObserver(look).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
  });
});
await logIn(page, user, password);
await page.getByRole("heading", { name: "Overview" }).waitFor();
const devtools = await page.context().newCDPSession(page);

for (const address of addresses) {
  await page.goto(`${CONSOLE}#${address}`);
  for (let round = 0; round < Number(rounds); round++) {
    const times = [];
    for (const isCached of [false, true]) {
      if (!isCached) await devtools.send("Network.clearBrowserCache");
      await page.reload();
      times.push(await page.evaluate(() => window.painted));
    }
    if ((await page.locator(".trouble p").count()) > 0) throw new Error(await page.locator(".trouble").textContent());
    console.log(address, ...times);
  }
}
await browser.close();
