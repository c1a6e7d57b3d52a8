/** The three places that a workflow's text comes from. */

import { useMemo } from "preact/hooks";
import { v1 } from "../api/client";
import { useApi } from "../api/hooks";
import type { StoredWorkflow } from "../api/types";
import { draft } from "../lib/drafts";
import { parseExactly, toText } from "../lib/json";
import { Awaited, Missing, MissingDraft } from "../ui/states";
import { EXAMPLES } from "./examples";
import { Workbench } from "./Workbench";

export function ExampleWorkflow({ name, query }: { name: string; query: URLSearchParams }) {
  const example = EXAMPLES.find((example) => example.name === name);
  if (!example) return <Missing>There is no such example.</Missing>;
  return <Workbench address={`workflows/${name}`} original={example} query={query} />;
}

export function DraftWorkflow({ id, query }: { id: string; query: URLSearchParams }) {
  const opened = useMemo(() => draft(id), [id]);
  return opened ? <Workbench address={id} original={opened} query={query} /> : <MissingDraft />;
}

export const useStoredWorkflow = (id: string) =>
  useApi<StoredWorkflow>(v1("workflows", id), {
    pollWhile: ({ status }) => status === "queued" || status === "running",
  });

export function SubmittedWorkflow({ id, query }: { id: string; query: URLSearchParams }) {
  const stored = useStoredWorkflow(id);
  const request = useApi<unknown>(v1("workflows", id, "request"), { parse: parseExactly });
  const original = useMemo(() => (request.data ? { text: toText(request.data) } : undefined), [request.data]);
  if (stored.data && original) return <Workbench address={id} original={original} stored={stored.data} query={query} />;
  const reload = () => [stored, request].forEach((resource) => resource.reload());
  return <Awaited section="Workflows" title="Workflow" from={{ ...(stored.problem ? stored : request), reload }} />;
}
