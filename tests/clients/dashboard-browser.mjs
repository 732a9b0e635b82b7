// A Chromium on the dashboard, and what must hold in every scenario.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

const require = createRequire(new URL("../../target/test-tools/", import.meta.url));
const { chromium } = require("playwright-core");
const axe = require("axe-core");

export const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 375, height: 700 };

/** Runs `scenario`, then fails if a request left the origin or the console has an error that was not expected. */
export async function withPage(origin, scenario) {
  const executablePath = process.env.PATH.split(":")
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  assert(executablePath, "chromium is missing: run scripts/test");
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const page = await browser.newPage({ viewport: DESKTOP, reducedMotion: "reduce" });
  page.setDefaultTimeout(60_000);
  const [complaints, expected] = [[], []];
  page.on(
    "request",
    (request) => new URL(request.url()).origin === origin || complaints.push(`asked for ${request.url()}`),
  );
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.stack));
  try {
    await scenario(page, (pattern) => expected.push(pattern));
    assert.deepEqual(
      complaints.filter((text) => !expected.some((pattern) => pattern.test(text))),
      [],
    );
  } catch (error) {
    console.error(page.url(), complaints, (await page.innerText("body")).slice(-4000));
    throw error;
  } finally {
    await browser.close();
  }
}

/** Presses Tab until `target` has the focus. */
export async function tabTo(page, target) {
  await target.waitFor();
  for (let presses = 0; presses < 60; presses++) {
    if (await target.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  assert.fail(`Tab does not reach ${target}`);
}

/** The page as it is passes axe and fits the screen: on a desktop in light, and on a phone in dark. */
export async function assertUsable(page) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  for (const [viewport, colorScheme] of [
    [PHONE, "dark"],
    [DESKTOP, "light"],
  ]) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme });
    const found = await page.evaluate(async () => {
      const { violations } = await window.axe.run({ preload: false, resultTypes: ["violations"] });
      const { scrollWidth, clientWidth } = document.documentElement;
      return {
        violations: violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`)),
        overflow: Math.max(0, scrollWidth - clientWidth),
      };
    });
    assert.deepEqual(
      found,
      { violations: [], overflow: 0 },
      `${page.url()} in ${colorScheme}: ${JSON.stringify(found)}`,
    );
  }
}
