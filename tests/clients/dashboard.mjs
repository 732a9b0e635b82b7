// Uses the dashboard as a person would: dashboard.mjs SCENARIO URL TOKEN [ARGUMENT]. tests/dashboard.rs sets each scene.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { assertUsable, tabTo, withPage } from "./dashboard-browser.mjs";

const [scenario, origin, token, argument] = process.argv.slice(2);

const button = (page, name) => page.getByRole("button", { name, exact: true });
const status = (page, name) => page.locator(".run-head").getByText(name, { exact: true });
const open = (page) => page.goto(`${origin}/#token=${token}`);
const go = (page, name) => page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name }).click();

async function fillInRun(page, task) {
  await page.getByRole("link", { name: "New run" }).click();
  await page.getByLabel("Task").fill(task);
  await page.getByLabel("Repository").fill(process.cwd());
}

const scenarios = {
  async keyboard(page) {
    await open(page);
    await page.getByText("No runs yet").waitFor();
    await page.keyboard.press("n");
    await tabTo(page, page.getByLabel("Task"));
    await page.keyboard.type("Make the answer right.");
    await tabTo(page, page.getByLabel("Repository"));
    await page.keyboard.press("Control+a");
    await page.keyboard.type(process.cwd());
    await page.keyboard.press("Enter");

    await status(page, "Waiting").waitFor();
    assert.equal(await page.locator(".subject").innerText(), "sh count.sh");
    await tabTo(page, button(page, "Approve"));
    const streamed = page.waitForFunction(() => document.querySelector(".draft .added")?.textContent);
    await page.keyboard.press("Enter");
    assert.match(await (await streamed).jsonValue(), /^\+line \d+$/);

    await status(page, "Verified").waitFor();
    await page.locator(".verdict", { hasText: "Verified" }).waitFor();
    assert.match(await page.locator(".timeline").first().innerText(), /\+the answer is 42[^]*sh check\.sh\s*passed/);
    assert.equal(await page.locator(".draft").count(), 0);

    await page.keyboard.press("/");
    await page.keyboard.type("Thanks.");
    await page.keyboard.press("Control+Enter");
    await page.getByText("Welcome.").waitFor();

    await tabTo(page, button(page, "Changes"));
    await page.keyboard.press("Enter");
    await tabTo(page, page.getByRole("link", { name: "Download patch" }));
    const [download] = await Promise.all([page.waitForEvent("download"), page.keyboard.press("Enter")]);
    assert.match(readFileSync(await download.path(), "utf8"), /^-the answer is 41\n\+the answer is 42$/m);
    assert.deepEqual(await page.locator(".diff-head code:visible").allInnerTexts(), [
      "answer.txt",
      "count",
      "notes.txt",
    ]);
  },

  async hostile(page) {
    const assertOnlyText = async () => {
      assert((await page.innerText("main")).includes(argument), `${page.url()} shows the text as it is`);
      assert.equal(await page.locator("main :is(img, script, b, a[href^='javascript'])").count(), 0);
    };
    await open(page);
    await fillInRun(page, argument);
    await assertUsable(page);
    await button(page, "Start run").click();

    await page.getByText("Hand-off from first to second").waitFor();
    await page.getByText("asked for approval").waitFor();
    await button(page, "Approve").waitFor();
    for (const summary of await page.locator("summary").all()) await summary.click();
    assert.equal(await page.locator(".speech .prose").innerText(), argument);
    assert.match(await page.locator(".subject").innerText(), /U\+202E.*U\+001B.*U\+200B.*x{3000} the end$/s);
    await assertOnlyText();
    await assertUsable(page);

    await button(page, "Changes").click();
    await page.getByText("1 file changed").waitFor();
    await assertOnlyText();
    await assertUsable(page);

    await go(page, "Runs");
    await page.locator("tbody").getByText("Waiting").waitFor();
    await assertOnlyText();
    await assertUsable(page);

    await go(page, "Inbox");
    await page.getByLabel("Message with a denial").fill("Not that one.");
    await button(page, "Deny").dblclick();
    const edit = page.locator(".approval", { hasText: "Make this edit?" });
    await edit.waitFor();
    const added = await edit.locator(".added").allTextContents();
    assert.deepEqual(
      [added.length, added[0], added[1], added.at(-1)],
      [303, `+${argument}`, "+++ b/decoy", "+lastU+2066U+000D"],
    );
    await assertOnlyText();
    await edit.getByRole("button", { name: "Approve" }).click();
    await edit.getByText("Approved.").waitFor();
    await assertUsable(page);

    await edit.getByRole("link").click();
    await page.locator(".verdict").waitFor();
    assert.match(await page.locator(".timeline").first().innerText(), /^Denied[^]*^Approved/m);
    await go(page, "Providers");
    assert.match(await page.locator("tr", { hasText: "Cooling down" }).innerText(), /^first[^]*Back in \d+ min/);
    await assertUsable(page);

    await go(page, "Stats");
    await page.getByRole("slider", { name: "Verified rate by day" }).waitFor();
    await assertUsable(page);
  },

  async campaign(page) {
    await open(page);
    await go(page, "Campaigns");
    await page.getByText("1 verified · 2 waiting").waitFor();
    await assertUsable(page);
    await page.getByRole("link", { name: argument }).click();
    await page.getByRole("heading", { name: argument }).waitFor();
    await page.getByText("Live", { exact: true }).click();
    await page.getByText("shiftboss/").waitFor({ state: "detached" });
    assert.equal(await page.locator("tbody tr").count(), 2);
    await assertUsable(page);

    await page.getByRole("link", { name: "b", exact: true }).click();
    await page.getByLabel("For all of").check();
    await assertUsable(page);
    await button(page, "Approve").click();
    await button(page, "Approve").waitFor({ state: "detached" });
  },

  async trouble(page, expectError) {
    expectError(/status of 401|ERR_CONNECTION_RESET|ERR_INTERNET_DISCONNECTED/);
    await page.goto(`${origin}/#token=wrong`);
    await page.getByText("did not accept that token").waitFor();
    assert(!page.url().includes("wrong"));
    await assertUsable(page);
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
    await page.getByText("No runs yet").waitFor();
    await page.reload();

    // The server takes the turn, but its answer is lost.
    const loseAnswer = (route) => route.fetch().then(() => route.abort("connectionreset"));
    await page.route("**/turns", loseAnswer, { times: 1 });
    await fillInRun(page, "Think for ever.");
    await button(page, "Start run").click();
    await page.getByText("safe to try again").waitFor();
    await button(page, "Start run").dblclick();
    await status(page, "Running").waitFor();
    await page.locator(".request").waitFor();

    await page.context().setOffline(true);
    await page.getByText("may be out of date").waitFor();
    await page.context().setOffline(false);
    await page.getByText("may be out of date").waitFor({ state: "hidden" });

    await button(page, "Abort").click();
    await status(page, "Interrupted").waitFor();
    await page.locator(".verdict", { hasText: "Interrupted" }).waitFor();
    assert.equal(await page.locator(".request").count(), 1);
  },

  async crowded(page) {
    const rows = page.locator("tbody tr");
    const task = (name) => page.getByRole("link", { name, exact: true });
    await open(page);
    await task("Task 10000").waitFor();
    assert.equal(await rows.count(), 50);

    await page.keyboard.press("j");
    await page.keyboard.press("j");
    const created = await page.request.post(`${origin}/v1/runs`, {
      data: { repo: process.cwd() },
      headers: { Authorization: `Bearer ${token}` },
    });
    assert.equal(created.status(), 201);
    await task("No task yet").waitFor();
    assert.deepEqual([await rows.count(), await page.locator(":focus").innerText()], [50, "Task 9999"]);

    await task("Older").click();
    await task("Task 9951").waitFor();
    assert.equal(await rows.count(), 50);

    await page.keyboard.press("/");
    await page.keyboard.type("answer right");
    await task("Make the answer right.").click();
    await page.locator(".verdict", { hasText: "Verified" }).waitFor();
    await page.getByText("Step 30000", { exact: true }).waitFor();
    assert.equal(await page.locator(".step").count(), 200);
    await page.getByRole("button", { name: "Show earlier steps" }).click();
    await page.getByText("Step 29700", { exact: true }).waitFor();
    assert.equal(await page.locator(".step").count(), 400);
    assert(await page.getByLabel("Follow-up").isHidden(), "a terminal's run can only be watched");

    await go(page, "Stats");
    await page.getByText("1,000 runs without a price").waitFor();
    assert.deepEqual(await page.locator(".figures .value").allInnerTexts(), ["10,000", "75%", "≥ $90.00", "≥ $0.012"]);
  },

  async timed(page) {
    const places = {
      runs: "tbody tr",
      "runs?search=answer": "tbody tr",
      stats: ".plot",
      [`runs/${argument}`]: ".verdict",
    };
    for (const [place, selector] of Object.entries(places)) {
      const times = [];
      while (times.length < 9) {
        // It has a context of its own, and so an empty cache.
        const fresh = await page.context().browser().newPage();
        await fresh.addInitScript((token) => sessionStorage.setItem("shiftboss-token", token), token);
        await fresh.goto(`${origin}/#/${place}`, { waitUntil: "commit" });
        await fresh.waitForFunction((selector) => document.querySelector(selector), selector);
        const afterPaint = () =>
          new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))));
        times.push(Math.round(await fresh.evaluate(afterPaint)));
        await fresh.close();
      }
      console.log(`${place}: ${times.sort((one, other) => one - other).join(" ")} ms`);
    }
  },
};

await withPage(origin, scenarios[scenario]);
