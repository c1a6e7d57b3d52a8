/** The three places that a workflow's text comes from. */

import { useMemo } from "preact/hooks";
import { v1 } from "../api/client";
import { useApi } from "../api/hooks";
import type { StoredWorkflow } from "../api/types";
import { load } from "../drafts/storage";
import { Orphaned } from "../drafts/views";
import { parseExactly, toText } from "../lib/json";
import { href } from "../lib/route";
import { Awaited, Missing, MissingDraft } from "../ui/states";
import { EXAMPLES } from "./examples";
import { Workbench } from "./Workbench";

export function ExampleWorkflow({ name, query }: { name: string; query: URLSearchParams }) {
  const example = EXAMPLES.find((example) => example.name === name);
  const address = href(["workflows", "examples", name]);
  if (example) return <Workbench address={address} original={example} query={query} />;
  return (
    <Orphaned section="workflows" address={address}>
      <Missing>There is no such example.</Missing>
    </Orphaned>
  );
}

export function DraftWorkflow({ id, query }: { id: string; query: URLSearchParams }) {
  const address = href(["workflows", "drafts", id]);
  const opened = useMemo(() => load(address, "opened"), [address]);
  if (opened) return <Workbench address={address} original={opened} query={query} />;
  return (
    <Orphaned section="workflows" address={address}>
      <MissingDraft />
    </Orphaned>
  );
}

export const useStoredWorkflow = (id: string) =>
  useApi<StoredWorkflow>(v1("workflows", id), {
    pollWhile: ({ status }) => status === "queued" || status === "running",
  });

export function SubmittedWorkflow({ id, query }: { id: string; query: URLSearchParams }) {
  const stored = useStoredWorkflow(id);
  const request = useApi<unknown>(v1("workflows", id, "request"), { parse: parseExactly });
  const original = useMemo(() => (request.data ? { text: toText(request.data) } : undefined), [request.data]);
  const address = href(["workflows", id]);
  if (stored.data && original) return <Workbench {...{ address, original, query }} stored={stored.data} />;
  const reload = () => [stored, request].forEach((resource) => resource.reload());
  const awaited = (
    <Awaited section="Workflows" title="Workflow" from={{ ...(stored.problem ? stored : request), reload }} />
  );
  if (stored.problem?.code !== "unknown_workflow") return awaited;
  return (
    <Orphaned section="workflows" address={address}>
      {awaited}
    </Orphaned>
  );
}
