import { audit, button, example, expect, link, node, region, stat, taskPane, test } from "./harness";

/** Starts a run, and returns it with the means to report on it as a driver does. */
async function drive(api, workflow) {
  const run = await api("POST", `workflows/${workflow.id}/runs`, { lost_after_seconds: 3600 });
  return { id: run.id, report: (...events) => api("POST", `runs/${run.id}/events`, { events }) };
}

test("a run is followed live, paused, held at a breakpoint, resumed and cancelled", async ({ page, api, submit }) => {
  await page.setViewportSize({ width: 1440, height: 1200 });
  await page.goto("/#/runs");
  await expect(page.getByText("No run yet")).toBeVisible();
  const workflow = await submit(example("retail"));
  const [first, second, third] = workflow.plan.steps;
  const { report } = await drive(api, workflow);
  const status = async () => (await report()).status;
  await expect(link(page, "retail-nightly")).toBeVisible();
  await audit(page, "runs");
  await link(page, "retail-nightly").click();

  await report({ type: "started", task: first.task });
  await expect(node(page, first.task).getByRole("img", { name: "running" })).toBeVisible();
  await report({ type: "finished", task: first.task, seconds: 1.5 * first.seconds, start_seconds: 0, rows: 1234 });
  await expect(region(page, "Progress")).toContainText(`1 of ${workflow.plan.steps.length} tasks finished`);
  await expect(page.getByRole("row").nth(1)).toContainText("+50%1,234");

  await button(page, "Pause").click();
  await expect.poll(status).toBe("paused");
  await button(page, "Resume").click();
  await expect(button(page, "Pause")).toBeVisible();
  expect(await status()).toBe("running");

  await page.getByRole("checkbox", { name: `Pause before ${third.task}` }).click();
  await expect(node(page, third.task).getByRole("img", { name: "breakpoint" })).toBeVisible();
  const details = { columns: ["day date"] };
  await report(
    { type: "finished", task: second.task, seconds: second.seconds, start_seconds: 1.5 * first.seconds, details },
    { type: "waiting", task: third.task },
  );
  await expect(region(page, "Progress")).toContainText(`The driver holds before ${third.task}.`);
  await node(page, second.task).click();
  await page.reload();
  await expect(taskPane(page)).toContainText("day date");
  await audit(page, "run");

  await button(page, "Resume").click();
  await expect.poll(status).toBe("running");
  await button(page, "Cancel").click();
  await expect.poll(status).toBe("cancelled");
  await button(page, "Delete").click();
  await expect(page.getByText("No run yet")).toBeVisible();
});

test("a failed run leads to the error, and is found by its status", async ({ page, api, submit }) => {
  const workflow = await submit({ name: "brittle", tasks: [{ id: "load", cost: { seconds: 5 } }] });
  const { report } = await drive(api, workflow);
  await report({ type: "failed", task: "load", seconds: 2, error: "KeyError: 'day'" });
  await page.goto(`/#/workflows/${workflow.id}`);
  await link(page, "Its runs").click();
  await link(page, "Succeeded").click();
  await expect(page.getByText("No succeeded run")).toBeVisible();
  await link(page, "Failed").click();
  await link(page, "brittle").click();
  await button(region(page, "Progress"), "load").click();
  await expect(taskPane(page)).toContainText("KeyError: 'day'");
  await expect(stat(taskPane(page), "Time")).toHaveText("2 s");
  await expect(button(page, "Pause")).toHaveCount(0);
});
