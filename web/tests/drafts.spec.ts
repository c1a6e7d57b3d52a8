/** Nothing in the UI destroys what a user has typed. */

import {
  audit,
  button,
  decline,
  drop,
  expect,
  field,
  hold,
  link,
  node,
  region,
  retype,
  stat,
  taskPane,
  test,
} from "./harness";

const editor = (page) => field(page, "Workflow as JSON");
const seconds = (page) => field(taskPane(page), "Seconds");
const time = (page) => stat(region(page, "Verdict"), "Time");
const workflow = (name, seconds = 3) => ({ name, tasks: [{ id: "a", cost: { seconds } }] });
const drafts = (page) => region(page, "Drafts");

test("Revert asks first, and can be undone with the text closed", async ({ page, submit }) => {
  const { id } = await submit(workflow("nightly"));
  await page.goto(`/#/workflows/${id}?edit=1&task=a`);
  await seconds(page).fill("");
  await seconds(page).pressSequentially("18");
  await button(page, "Edit").click();
  await decline(page, () => button(page, "Revert").click());
  await expect(time(page)).toHaveText("18 s");
  await button(page, "Revert").click();
  await expect(time(page)).toHaveText("3 s");
  await link(page, "Tables").click();
  await page.goBack();
  await button(page, "Undo").click();
  await expect(time(page)).toHaveText("18 s");
  await button(page, "Redo").click();
  await expect(time(page)).toHaveText("3 s");
});

test("a change of Kind sets the SQL and the cost aside until that Kind is back", async ({ page, api }) => {
  await page.goto("/");
  await button(page, "New workflow").click();
  const [pane, sql] = [taskPane(page), "SELECT id * 2 AS twice FROM range(1000)"];
  const choice = pane.getByRole("combobox", { name: "Kind" });
  const become = (kind) => choice.focus().then(() => choice.selectOption(kind));
  await seconds(page).fill("42");
  await become("sql");
  await expect(seconds(page)).toHaveValue("");
  await retype(field(pane, "SQL"), sql);
  await become("ml");
  await expect(pane).toContainText("Spark SQL comes back with that Kind");
  await audit(page, "kind");
  await field(pane, "Id").fill("renamed");
  await page.keyboard.press("Enter");
  await expect(node(page, "renamed")).toBeVisible();

  await page.reload();
  await become("code");
  await expect(seconds(page)).toHaveValue("42");
  await become("sql");
  await button(page, "Submit").click();
  await expect(link(page, "Its runs")).toBeVisible();
  const [{ id }] = (await api("GET", "workflows")).items;
  expect((await api("GET", `workflows/${id}/request`)).tasks).toEqual([{ id: "renamed", sql }]);
});

test("a removed task comes back with Undo, and a rename cannot strand the SQL that reads it", async ({ page }) => {
  await page.goto("/#/workflows/examples/first?edit=1&task=recent");
  await expect(time(page)).toHaveText(/^\d/);
  await field(taskPane(page), "Id").fill("latest");
  await page.keyboard.press("Enter");
  await expect(taskPane(page).getByRole("alert")).toContainText("reads this task by its id");
  await button(page, "Remove the task").click();
  await expect(node(page, "recent")).toHaveCount(0);
  await button(page, "Undo").click();
  await expect(node(page, "recent")).toBeVisible();
  await expect(button(page, "Revert")).toHaveCount(0);
});

test("drafts outlast their tab and each other, until they are submitted or discarded", async ({ page, context }) => {
  const closed = await context.newPage();
  await closed.goto("/#/workflows/examples/first?edit=1");
  await retype(editor(closed), JSON.stringify(workflow("from an example", 5)));
  for (const name of ["first file", "second file"]) {
    await link(closed, "dagcast").click();
    await drop(closed, { "w.json": JSON.stringify(workflow(name, 7)) });
    await expect(time(closed)).toHaveText("7 s");
  }
  await closed.goto("/#/storm/examples/first?edit=1");
  await retype(field(closed, "Request as JSON"), '{"half": ');
  await closed.goto("/#/clusters/default");
  await field(closed, "Nodes").fill("9");
  await closed.close();

  await page.goto("/#/clusters/default");
  await expect(field(page, "Nodes")).toHaveValue("9");
  await link(page, "Storm").click();
  await link(drafts(page), "Unnamed").click();
  await link(page, "Open the text").click();
  await expect(field(page, "Request as JSON")).toContainText('{"half":');

  await link(page, "dagcast").click();
  await expect(drafts(page).getByRole("link")).toHaveText(["second file", "first file", "from an example"]);
  await audit(page, "drafts");
  await page.getByRole("link", { name: "Customer segments" }).click();
  await expect(time(page)).toHaveText("5 s");
  await page.goBack();
  await link(drafts(page), "first file").click();
  await button(page, "Submit").click();
  await expect(link(page, "Its runs")).toBeVisible();
  await link(page, "dagcast").click();
  await decline(page, () => button(page, "Discard from an example").click());
  await button(page, "Discard second file").click();
  await expect(drafts(page).getByRole("link")).toHaveText(["from an example"]);
});

test("two tabs build on each other's edits, and one can undo the other's Revert", async ({ page, context, submit }) => {
  const { id } = await submit(workflow("nightly"));
  const other = await context.newPage();
  other.on("dialog", (dialog) => dialog.accept());
  for (const tab of [page, other]) await tab.goto(`/#/workflows/${id}?edit=1&task=a`);
  await seconds(page).fill("8");
  await expect(seconds(other)).toHaveValue("8");
  await field(taskPane(other), "Platform").fill("gpu");
  await expect(node(page, "a")).toContainText("gpu · 8 s");

  await button(other, "Revert").click();
  await expect(time(page)).toHaveText("3 s");
  await button(page, "Undo").click();
  await expect(node(page, "a")).toContainText("gpu · 8 s");
});

test("edits outlast the deletion of their workflow", async ({ page, api, submit }) => {
  const { id } = await submit(workflow("nightly"));
  await page.goto(`/#/workflows/${id}?edit=1&task=a`);
  await seconds(page).fill("8");
  await api("DELETE", `workflows/${id}`);
  await page.reload();
  await expect(time(page)).toHaveText("8 s");
  await link(page, "dagcast").click();
  await expect(drafts(page).getByRole("link")).toHaveText(["nightly"]);
});

test("what is typed during a Submit is kept", async ({ page }) => {
  await page.goto("/");
  await button(page, "New workflow").click();
  const post = await hold(page, "POST", "**/v1/workflows");
  await button(page, "Submit").click();
  await post.arrived;
  await seconds(page).fill("8");
  await post.release();
  await expect(page).not.toHaveURL(/drafts/);
  await expect(time(page)).toHaveText("8 s");
  await button(page, "Revert").click();
  await expect(time(page)).toHaveText("1 s");
});

test("a draft for which the browser has no room says so, and guards its tab", async ({ page }) => {
  await page.goto("/");
  await page.evaluate(() => {
    for (let [key, size] = [0, 1 << 22]; size > 0; key++) {
      try {
        localStorage.setItem(`${key}`, "x".repeat(size));
      } catch {
        size >>= 1;
      }
    }
  });
  await button(page, "New workflow").click();
  await seconds(page).fill("8");
  await expect(page.getByText("no room to keep this draft")).toBeVisible();
  await decline(page, () => page.close({ runBeforeUnload: true }));
  await expect(time(page)).toHaveText("8 s");
});
