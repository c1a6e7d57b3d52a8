import { audit, button, drop, example, expect, field, node, region, retype, test } from "./harness";

const column = (page, number) => region(page, `Placement ${number}`);
const figure = (scope, label) => scope.locator(`dt:text-is("${label}") + dd`);
const executors = async (scope) => (await scope.locator(".worker b").allInnerTexts()).reduce((sum, n) => sum + +n, 0);

test("strategies stand side by side, with each node's executors, load and traffic", async ({ page, api }) => {
  await page.setViewportSize({ width: 1440, height: 1300 });
  await page.goto("/#/storm");
  await audit(page, "storm-home");
  await page.getByRole("link", { name: "Clickstream" }).click();
  await column(page, 3).getByRole("combobox").selectOption("r_storm");
  await page.reload();

  for (const [index, strategy] of ["search", "even", "r_storm"].entries()) {
    const { assignments, predicted } = await api("POST", "placements", { ...example("storm-first"), strategy });
    const shown = column(page, index + 1);
    await expect(figure(shown, "Nodes used")).toHaveText(`${predicted.nodes_used}`);
    for (const { id, utilization } of predicted.nodes.filter((node) => node.executors > 0)) {
      const host = shown.getByRole("group", { name: id });
      await expect(host).toContainText(`CPU ${Math.round(utilization * 100)}%`);
      expect(await executors(host)).toBe(assignments.filter(({ node }) => node === id).length);
    }
    const pairs = new Set(predicted.links.map(({ from, to }) => [from, to].sort().join()));
    await expect(shown.getByRole("img", { name: /^node-\d to node-\d: / })).toHaveCount(pairs.size);
  }
  await audit(page, "storm");

  await node(page, "parse").click();
  await expect(column(page, 2).locator(".picked")).toHaveCount(4);
  await page.getByRole("combobox", { name: "Search for" }).selectOption("balance");
  await expect(figure(column(page, 1), "Nodes used")).toHaveText("5");
});

test("an edited request is placed anew, with what is short and what is wrong", async ({ page }) => {
  await page.goto("/#/storm/examples/shared?edit=1");
  await expect(node(page, "clicks/score")).toBeVisible();
  await audit(page, "storm-editing");
  const request = example("storm-clicks");
  request.topologies[0].components[1].memory_mb = 100_000;
  await retype(field(page, "Request as JSON"), JSON.stringify(request));
  await expect(column(page, 1)).toContainText("clicks is not placed");
  request.topologies[1].streams[1].to = "nowhere";
  await retype(field(page, "Request as JSON"), JSON.stringify(request));
  await expect(page.locator(".cm-lintRange-error")).toHaveText('"nowhere"');
  await button(page, "Revert").click();
  await expect(column(page, 1)).not.toContainText("is not placed");
});

test("a dropped Flux file is placed on default nodes", async ({ page }) => {
  const flux = `name: words
config: { topology.workers: 2 }
spouts:
  - { id: lines, className: example.Lines, parallelism: 2 }
bolts:
  - { id: count, className: example.Count, parallelism: 3 }
streams:
  - { from: lines, to: count, grouping: { type: FIELDS, args: [word] } }
`;
  await page.goto("/#/storm");
  await drop(page, { "words.yaml": flux });
  await expect(node(page, "count")).toContainText("bolt · 3 executors");
  await expect(figure(column(page, 2), "Nodes used")).toHaveText("2");
  await expect(column(page, 2).locator(".worker li", { hasText: "count" })).toHaveCount(2);

  const assumed = page.getByText("these figures are for assumed nodes");
  await expect(assumed).toBeVisible();
  await button(page, "Edit").click();
  await retype(field(page, "Request as JSON"), JSON.stringify(example("storm-first")));
  await expect(assumed).toBeHidden();
});
