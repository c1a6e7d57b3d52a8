import { audit, button, drop, expect, field, link, region, staff, stat, test } from "./harness";

function orders(rows) {
  const line = (_, n) => {
    const day = new Date(Date.UTC(2025, 0, 1 + Math.floor(Math.sqrt(n % 90_000)))).toISOString().slice(0, 10);
    return [n, day, ((n * 37) % 100) + ((n * 91) % 101) + 0.5, n % 10 ? "paid" : "returned"].join();
  };
  return ["id,day,total,status", ...Array.from({ length: rows }, line)].join("\n");
}

test("a file is uploaded with progress, and its columns are charted", async ({ page, context }) => {
  await page.goto("/#/tables");
  await expect(page.getByText("No table yet")).toBeVisible();
  await drop(page, { "Orders 2025.csv": orders(20_000) });
  await expect(field(page, "Table name")).toHaveValue("orders_2025");
  await field(page, "Table name").fill("shop.orders");
  await audit(page, "tables");

  const network = await context.newCDPSession(page);
  const throttle = (uploadThroughput) =>
    network.send("Network.emulateNetworkConditions", {
      offline: false,
      latency: 0,
      downloadThroughput: -1,
      uploadThroughput,
    });
  await network.send("Network.enable");
  await throttle(10_000);
  await button(page, "Upload").click();
  await expect(page.getByText(/Sending Orders 2025.csv: [1-9]\d?% of/)).toBeVisible();
  await button(page, "Cancel").click();
  await expect(page.getByRole("alert")).toContainText("cancelled");
  await throttle(-1);
  await button(page, "Upload").click();

  await link(page.getByRole("row"), "shop.orders").click();
  await expect(stat(page, "Rows")).toHaveText("20,000");
  // The days grow more frequent, as squares do.
  const bars = region(page, "day").locator("rect");
  const height = async (bar) => Number(await bar.getAttribute("height"));
  expect(await height(bars.nth(24))).toBeGreaterThan(2 * (await height(bars.nth(6))));
  await expect(region(page, "status").getByRole("listitem")).toHaveText(["paid18K", "returned2K"]);
  await audit(page, "table");

  await drop(page, { "more.csv": orders(500) });
  await expect(stat(page, "Rows")).toHaveText("20,500");
  await button(page, "Delete").click();
  await expect(page.getByText("No table yet")).toBeVisible();
});

test("an upload can withhold a column, or keep no rare value at all", async ({ page, api }) => {
  const stored = async (name) => JSON.stringify(await api("GET", `tables/${name}`));
  await page.goto("/#/tables");
  await drop(page, { "withheld.csv": staff(200) });
  await field(page, "Withhold columns").fill("mail");
  await button(page, "Upload").click();
  await expect(page.getByRole("alert")).toContainText("unknown_column");
  await field(page, "Withhold columns").fill("email, team");
  await button(page, "Upload").click();
  await expect(page.getByText("now has")).toContainText("withheld");
  expect(await stored("withheld")).toContain("30011");
  expect(await stored("withheld")).not.toMatch(/example\.com|sales/);

  await drop(page, { "unsampled.csv": staff(200) });
  await page.getByRole("checkbox", { name: "Keep sampled rows" }).uncheck();
  await button(page, "Upload").click();
  await expect(page.getByText("now has")).toContainText("unsampled");
  expect(await stored("unsampled")).toContain("sales");
  expect(await stored("unsampled")).not.toContain("example.com");
});

test("a long list is paged, and a page has its address", async ({ page, api }) => {
  for (let n = 100; n <= 150; n++) await api("PUT", `tables/t${n}`, { rows: n });
  await page.goto("/#/tables");
  await link(page, "Next page").click();
  await page.reload();
  await expect(page.getByRole("row")).toHaveText([/Name/, /t150/]);
});

test("a cluster is added and edited, and a wrong field is marked", async ({ page, api }) => {
  await page.goto("/#/clusters");
  await expect(link(page, "default")).toBeVisible();
  await audit(page, "clusters");
  await field(page, "Name of a new cluster").fill("nightly");
  await button(page, "Add").click();
  await expect(page.getByText("Nothing to compare yet")).toBeVisible();
  await field(page, "Nodes").fill("12");
  await field(page, "Executor memory").fill("plenty");
  await page.getByRole("textbox", { name: "Spark settings" }).fill("spark.sql.shuffle.partitions = 64");
  await button(page, "Save").click();
  await expect(field(page, "Executor memory")).toHaveAttribute("aria-invalid", "true");
  await field(page, "Executor memory").fill("24g");
  await button(page, "Save").click();
  await expect(field(page, "Executor memory")).toHaveValue("24 GiB");
  expect(await api("GET", "clusters/nightly")).toMatchObject({
    nodes: 12,
    executor_memory_bytes: 24 * 2 ** 30,
    spark_conf: { "spark.sql.shuffle.partitions": "64" },
  });
});

test("a cluster shows predicted against actual times", async ({ page, api }) => {
  const fit = (n) => ({
    ml: { algorithm: "kmeans", rows: 1e5 * n * n, features: 10 },
    platform: "python",
    seconds: 0.2 * n * n * (1 + (n % 3) / 5),
  });
  const task = (seconds) => ({ workflow_name: "nightly", task: "report", seconds });
  const observations = [...Array.from({ length: 12 }, (_, n) => fit(n + 1)), task(10), task(20)];
  await api("POST", "clusters/default/observations", { observations });
  await page.goto("/#/clusters/default");
  const accuracy = region(page, "Predicted against actual");
  await expect(accuracy.locator("[aria-label=dot] path")).toHaveCount(13);
  // After a run of 10 s, one of 20 s is missed by half.
  await expect(accuracy.getByRole("row").last().getByRole("cell")).toHaveText(["Workflow tasks", "2", "50%", "50%"]);
  await audit(page, "cluster");
});
