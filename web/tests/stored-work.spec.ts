/** Nothing in the UI destroys what is stored, or another user's change to it, unless it is told to. */

import { audit, button, decline, drop, expect, field, hold, link, stat, test } from "./harness";

const csv = (rows, from = 0) =>
  ["id,status", ...Array.from({ length: rows }, (_, n) => `${from + n},${n % 4 ? "paid" : "open"}`)].join("\n");
const BROKEN = "PAR1\u0015\u0004\u0015";

/** A Delta table's first commit, which has a row count and nothing on the columns' values. */
function deltaLog(name, numRecords) {
  const fields = [{ name: "id", type: "long", nullable: true, metadata: {} }];
  const schemaString = JSON.stringify({ type: "struct", fields });
  const actions = [
    { protocol: { minReaderVersion: 1, minWriterVersion: 2 } },
    { metaData: { id: "1", format: { provider: "parquet" }, schemaString, partitionColumns: [], configuration: {} } },
    { add: { path: "a.parquet", size: 9000, partitionValues: {}, stats: JSON.stringify({ numRecords }) } },
  ];
  return { [`${name}/_delta_log/00000000000000000000.json`]: actions.map((it) => JSON.stringify(it)).join("\n") };
}

test.describe("Store the statistics", () => {
  const store = async (page) => {
    await page.goto("/");
    await drop(page, deltaLog("orders", 4000));
    await button(page, "Store the statistics").click();
  };

  test("stores a new table", async ({ page }) => {
    await store(page);
    await expect(page.getByRole("row", { name: "orders" })).toContainText("4,000");
  });

  test("keeps measured statistics, and can update only their totals", async ({ page, api }) => {
    await api("PUT", "tables/orders/data", csv(400));
    const before = await api("GET", "tables/orders");
    await store(page);
    await expect(page.getByRole("group", { name: "orders" })).toContainText("was kept: 400 rows");
    await audit(page, "import-kept");
    await decline(page, () => button(page, "Replace it").click());
    expect(await api("GET", "tables/orders")).toEqual(before);

    await button(page, "Update only its rows and size").click();
    await expect(page.getByRole("row", { name: "orders" })).toContainText("4,000");
    const open = await api("POST", "estimates/sql", { sql: "SELECT * FROM orders WHERE status = 'open'" });
    expect(open.rows).toBe(1000);
  });

  test("replaces only the version that the user was shown", async ({ page, api }) => {
    await api("PUT", "tables/orders/data", csv(400));
    await store(page);
    await expect(button(page, "Replace it")).toBeVisible();
    await api("POST", "tables/orders/data", csv(100));
    await button(page, "Replace it").click();
    await expect(page.getByRole("group", { name: "orders" })).toContainText("was kept: 500 rows");
    await button(page, "Replace it").click();
    await expect(page.getByRole("row", { name: "orders" })).toContainText("4,000");
    expect((await api("GET", "tables/orders")).columns).toHaveLength(1);
  });
});

test.describe("an upload", () => {
  test("with one bad file stores nothing, and shows no success", async ({ page, api }) => {
    await api("PUT", "tables/orders/data", csv(400));
    const before = await api("GET", "tables/orders");
    const files = { "orders.csv": csv(10), "broken.parquet": BROKEN, "last.csv": csv(10) };
    const expectRefusal = async () => {
      await expect(page.locator(".problem")).toContainText("broken.parquet");
      await expect(page.getByText("now has")).toHaveCount(0);
      expect(await api("GET", "tables/orders")).toEqual(before);
    };
    await page.goto("/#/tables");
    await drop(page, files);
    await button(page, "Upload").click();
    await button(page, "Replace it").click();
    await expectRefusal();

    await page.goto("/#/tables/orders");
    await expect(stat(page, "Rows")).toHaveText("400");
    await drop(page, files);
    await expectRefusal();
    await drop(page, { _SUCCESS: "", "a.csv": csv(10), ".a.csv.crc": "crc\u0000", "b.csv": csv(20) });
    await expect(stat(page, "Rows")).toHaveText("430");
  });

  test("under a name that is taken asks whether to add or replace", async ({ page, api }) => {
    await page.goto("/#/tables");
    await drop(page, { "orders.csv": csv(10), "more.csv": csv(20) });
    const put = await hold(page, "PUT", "**/data?*");
    await field(page, "Table name").fill("ORDERS");
    await button(page, "Upload").click();
    await put.arrived;
    await api("PUT", "tables/orders/data", csv(400));
    await put.release();
    await expect(page.getByRole("alert")).toContainText("ORDERS exists: 400 rows");
    await audit(page, "upload-taken");
    await button(page, "Add to it").click();
    await expect(page.getByText("now has")).toContainText("430 rows");

    await drop(page, { "orders.csv": csv(10), "more.csv": csv(20) });
    await button(page, "Upload").click();
    await button(page, "Replace it").click();
    await expect(page.getByText("now has")).toContainText("has 30 rows");
  });

  test("whose answer was lost counts once when it is tried again", async ({ page, api, server }) => {
    await api("PUT", "tables/orders/data", csv(400));
    await page.goto("/#/tables/orders");
    await expect(stat(page, "Rows")).toHaveText("400");
    const post = await hold(page, "POST", "**/data?*");
    await drop(page, { "more.csv": csv(20) });
    const route = await post.arrived;
    // Chromium does not show a request's files to its driver, so the same form is sent from here.
    const body = new FormData();
    body.append("file", new File([csv(20)], "more.csv"));
    const headers = { "Idempotency-Key": await route.request().headerValue("Idempotency-Key") };
    await fetch(`${server.url}/v1/tables/orders/data`, { method: "POST", body, headers });
    await route.abort();
    await expect(stat(page, "Rows")).toHaveText("420");
    await button(page, "Try again").click();
    await expect(page.getByText("now has")).toContainText("420 rows");
  });
});

test.describe("a cluster", () => {
  const settings = (page) => page.getByRole("textbox", { name: "Spark settings" });
  const open = async (page, api, cluster) => {
    await api("PUT", "clusters/prod", cluster);
    await page.goto("/#/clusters/prod");
    await expect(field(page, "Nodes")).toHaveValue("2");
  };

  test("keeps both users' changes", async ({ page, api }) => {
    await open(page, api, { nodes: 2, spark_conf: { "a.kept": "1", "a.mine": "1", "a.theirs": "1" } });
    await field(page, "Cores per node").fill("16");
    await settings(page).fill("a.kept=1\na.theirs=1\nb.mine=2");
    await api("PUT", "clusters/prod", { nodes: 8, spark_conf: { "a.kept": "1", "a.mine": "1", "b.theirs": "3" } });
    const theirs = await api("GET", "clusters/prod");

    await button(page, "Save").click();
    await expect(page.getByRole("alert")).toContainText("someone else has changed Nodes; Spark settings");
    expect(await api("GET", "clusters/prod")).toEqual(theirs);
    await expect(field(page, "Nodes")).toHaveValue("8");
    await button(page, "Save").click();
    await expect(page.getByText("Saved", { exact: true })).toBeVisible();
    const { nodes, cores_per_node, spark_conf } = await api("GET", "clusters/prod");
    expect([nodes, cores_per_node, spark_conf]).toEqual([8, 16, { "a.kept": "1", "b.mine": "2", "b.theirs": "3" }]);
  });

  test("lets the user choose where both changed the same field", async ({ page, api }) => {
    await open(page, api, { nodes: 2, spark_conf: { both: "1" } });
    await field(page, "Nodes").fill("12");
    await settings(page).fill("both=2\nmine=2");
    await api("PUT", "clusters/prod", { nodes: 8, spark_conf: { both: "3" } });
    await button(page, "Save").click();
    const conflict = (name) => page.getByRole("group", { name: `Conflict in ${name}` });
    await expect(conflict("Nodes")).toContainText("theirs is 8, and yours is 12");
    await audit(page, "cluster-conflict");

    await page.reload();
    await button(conflict("Nodes"), "Keep mine").click();
    await expect(button(page, "Save")).toBeDisabled();
    await button(conflict("Spark settings"), "Take theirs").click();
    await button(page, "Save").click();
    await expect(page.getByText("Saved", { exact: true })).toBeVisible();
    expect(await api("GET", "clusters/prod")).toMatchObject({ nodes: 12, spark_conf: { both: "3", mine: "2" } });
  });

  test("keeps what is typed during a Save, and says when it has been deleted", async ({ page, api }) => {
    await open(page, api, { nodes: 2 });
    const put = await hold(page, "PUT", "**/v1/clusters/prod");
    await field(page, "Nodes").fill("3");
    await button(page, "Save").click();
    await put.arrived;
    await field(page, "Nodes").fill("4");
    await field(page, "Cores per node").fill("16");
    const reread = page.waitForResponse((it) => it.request().method() === "GET" && it.url().endsWith("/prod"));
    await put.release();
    await reread;
    await expect(button(page, "Save")).toBeEnabled();
    expect((await api("GET", "clusters/prod")).nodes).toBe(3);

    await api("DELETE", "clusters/prod");
    await button(page, "Save").click();
    await expect(page.getByRole("alert")).toContainText("has deleted this cluster");
    await button(page, "Save").click();
    await expect(page.getByText("Saved", { exact: true })).toBeVisible();
    expect(await api("GET", "clusters/prod")).toMatchObject({ nodes: 4, cores_per_node: 16 });
  });

  test("that is added under a name just taken is opened as it is", async ({ page, api }) => {
    await page.goto("/#/clusters");
    const put = await hold(page, "PUT", "**/v1/clusters/prod");
    await field(page, "Name of a new cluster").fill("prod");
    await button(page, "Add").click();
    await put.arrived;
    await api("PUT", "clusters/prod", { nodes: 8 });
    await put.release();
    await expect(field(page, "Nodes")).toHaveValue("8");
  });
});

test("a table or a cluster that has changed since it was shown is not deleted", async ({ page, api }) => {
  for (const [path, name] of [
    ["tables/t", "rows"],
    ["clusters/c", "nodes"],
  ]) {
    await api("PUT", path, { [name]: 1 });
    await page.goto(`/#/${path}`);
    await expect(button(page, "Delete")).toBeVisible();
    await api("PUT", path, { [name]: 2 });
    await button(page, "Delete").click();
    await expect(page.getByRole("alert")).toContainText("Not deleted");
    expect((await api("GET", path))[name]).toBe(2);
    await button(page, "Delete").click();
    await expect(page).toHaveURL(/#\/(tables|clusters)$/);
  }
});

test("a workflow is not deleted while it has a live run", async ({ page, api, submit }) => {
  const { id } = await submit({ name: "nightly", tasks: [{ id: "a" }] });
  await page.goto(`/#/workflows/${id}`);
  const run = await api("POST", `workflows/${id}/runs`, { lost_after_seconds: 3600 });
  await button(page, "Delete").click();
  await expect(page.getByRole("alert")).toContainText("cancel the run first");
  await audit(page, "live-run");
  expect((await api("GET", `runs/${run.id}`)).status).toBe("running");

  await link(page, "Go to its runs").click();
  await link(page, "nightly").click();
  await button(page, "Cancel").click();
  await expect(page.getByRole("status").first()).toContainText(/cancelled/i);
  await link(page, "Its plan").click();
  await expect(link(page, "Its runs")).toBeVisible();
  await button(page, "Delete").click();
  await expect(page.getByText("No workflow yet")).toBeVisible();
});
