import { appendFileSync, readFileSync } from "node:fs";
import { defineConfig, type Plugin } from "vite";

const NOTICES = "ui/licenses.txt";

/** Vite lists the licences of bundled code only. */
const fontNotice: Plugin = {
  name: "font-notice",
  writeBundle({ dir = "dist" }) {
    const licence = readFileSync("node_modules/@fontsource-variable/inter/LICENSE", "utf8");
    appendFileSync(`${dir}/${NOTICES}`, `\n## Inter (OFL-1.1)\n\n${licence}`);
  },
};

export default defineConfig({
  // Relative, so that a proxy may serve dagcast under a path.
  base: "./",
  plugins: [fontNotice],
  build: {
    license: { fileName: NOTICES },
    target: ["chrome123", "firefox121", "safari17.5"],
    // The Content-Security-Policy allows no `data:` address.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    rolldownOptions: {
      output: {
        // Names without hashes, and the libraries apart, so that a change to the UI changes one small committed file.
        entryFileNames: "ui/app.js",
        chunkFileNames: "ui/[name].js",
        assetFileNames: ({ names }) => (names[0]?.endsWith(".css") ? "ui/app.css" : "ui/[name][extname]"),
        codeSplitting: {
          groups: [
            { name: "editor", test: /node_modules\/(@codemirror|@lezer)/ },
            { name: "libraries", test: /node_modules/ },
          ],
        },
      },
    },
  },
  server: { proxy: { "/v1": { target: process.env.DAGCAST_URL ?? "http://127.0.0.1:8080" } }, fs: { allow: [".."] } },
});
