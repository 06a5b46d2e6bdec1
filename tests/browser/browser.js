// A Chromium that talks to loopback only, at the console that RHUMB_CONSOLE names.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { chromium } from "playwright-core";

export const CONSOLE = process.env.RHUMB_CONSOLE;

export function launch() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  return chromium.launch({
    executablePath: process.env.RHUMB_CHROMIUM ?? onPath.find(existsSync),
    timeout: 180_000,
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--disable-quic",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
}

/** By keyboard alone. */
export async function logIn(page, user, password) {
  await page.goto(CONSOLE);
  await page.locator("input:focus").waitFor();
  for (const [text, key] of [
    [user, "Tab"],
    [password, "Enter"],
  ]) {
    await page.keyboard.insertText(text);
    await page.keyboard.press(key);
  }
}
