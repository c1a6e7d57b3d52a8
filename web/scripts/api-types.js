// Derives the UI's types from the OpenAPI document, so that a change to the API that breaks the UI fails the build.

import { writeFileSync } from "node:fs";
import { argv } from "node:process";
import { pathToFileURL } from "node:url";
import generate, { astToString, NUMBER } from "openapi-typescript";

const types = await generate(pathToFileURL(argv[2] ?? "../openapi.yaml"), {
  // Only a request may spell a size as text.
  transform: (_, { path }) => (/\/schemas\/Bytes(PerSecond)?$/.test(path ?? "") ? NUMBER : undefined),
});
writeFileSync("src/api/schema.d.ts", astToString(types));
