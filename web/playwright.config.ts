import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

const folders = (process.env.PATH ?? "").split(delimiter);
const candidates = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
  folders.map((folder) => join(folder, name)),
);
const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
if (!executablePath) throw new Error("the tests need Chromium: put it on PATH, or its path in CHROMIUM");

export default defineConfig({
  testDir: "tests",
  workers: 1,
  reporter: "list",
  forbidOnly: true,
  // The patience is for loaded machines; no test waits it out.
  timeout: 180_000,
  expect: { timeout: 30_000 },
  use: {
    viewport: { width: 1440, height: 900 },
    actionTimeout: 30_000,
    launchOptions: { executablePath, args: ["--disable-gpu", "--disable-quic"] },
  },
});
