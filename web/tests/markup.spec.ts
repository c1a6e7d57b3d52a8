import { button, drop, expect, field, link, node, region, taskPane, test } from "./harness";

/** With the characters that mean something in an address, too. */
const marked = (name) => `<img src=x onerror=alert(1)><i>${name}</i>"'&amp;#?%25`;

async function expectAsText(page, ...names) {
  for (const name of names) await expect(page.locator("main")).toContainText(marked(name));
  await expect(page.locator("main :is(img, i)")).toHaveCount(0);
}

test("markup in the names of a workflow and its run stays text", async ({ page, api, submit }) => {
  const [table, column] = [marked("table"), marked("column")];
  const workflow = await submit({
    name: marked("workflow"),
    tables: { [table]: { rows: 1000, columns: [{ name: column, type: "string" }] } },
    tasks: [
      { id: marked("query"), sql: `SELECT \`${column}\`, count(*) FROM \`${table}\` GROUP BY 1` },
      { id: marked("code"), platform: marked("platform"), depends_on: [marked("query")] },
      { id: "__proto__", platform: "constructor", cost: { seconds: 1 } },
    ],
    scheduling: { resources: [{ id: marked("resource") }] },
  });
  await page.goto("/");
  await link(page, marked("workflow")).click();
  await expect(page).toHaveTitle(`${marked("workflow")} · dagcast`);
  await node(page, marked("query")).click();
  await page.reload();
  await expectAsText(page, "workflow", "query", "code", "platform", "resource", "table", "column");
  await expect(region(page, "Verdict")).toContainText(marked("code"));
  for (const [tab, title] of [["Steps"], ["Orders", "Orders compared"], ["Cluster size"]]) {
    await link(page, tab).click();
    await expect(region(page, title ?? tab).getByRole("table")).toBeVisible();
    await expectAsText(page, "query");
  }
  await button(page, "Edit").click();
  await field(taskPane(page), "Output size").fill(marked("size"));
  await expect(page.getByRole("alert")).toContainText("<img src=x");
  await expectAsText(page);

  const run = await api("POST", `workflows/${workflow.id}/runs`, {});
  const failure = { type: "failed", task: marked("query"), error: marked("error"), details: { note: "<i>detail</i>" } };
  await api("POST", `runs/${run.id}/events`, { events: [failure] });
  await link(page, "Runs").click();
  await link(page, marked("workflow")).click();
  await node(page, marked("query")).click();
  await expect(taskPane(page)).toContainText("<i>detail</i>");
  await expectAsText(page, "workflow", "query", "code", "platform", "error");
});

test("markup in the names of tables and clusters stays text", async ({ page }) => {
  await page.goto("/#/tables");
  await drop(page, { [marked("file")]: `${JSON.stringify({ [marked("column")]: marked("value") })}\n`.repeat(20) });
  await expectAsText(page, "file");
  await field(page, "Table name").fill(marked("table"));
  await button(page, "Upload").click();
  await page.getByRole("row").getByRole("link").click();
  await page.reload();
  await expectAsText(page, "column", "value");
  await expect(page.getByRole("heading", { level: 1 })).toContainText("<i>table</i>");

  await link(page.getByRole("banner"), "Clusters").click();
  await field(page, "Name of a new cluster").fill(marked("cluster"));
  await button(page, "Add").click();
  await expect(field(page, "Nodes")).toHaveValue("1");
  await expectAsText(page, "cluster");
});

test("markup in the names of a placement stays text", async ({ page }) => {
  const components = [
    { id: marked("spout"), kind: "spout", cpu: 300 },
    { id: marked("bolt"), kind: "bolt", cpu: 300 },
  ];
  const streams = [{ from: marked("spout"), to: marked("bolt") }];
  const request = {
    nodes: [{ id: marked("node"), rack: marked("rack") }, { id: "__proto__" }],
    topologies: [{ name: marked("topology"), workers: 2, components, streams }],
  };
  await page.goto("/#/storm");
  await drop(page, { "request.json": JSON.stringify(request) });
  await expectAsText(page, "topology", "spout", "bolt", "node", "rack");
});
