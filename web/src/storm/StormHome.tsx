import { useMemo } from "preact/hooks";
import first from "../../../examples/storm-first.json?raw";
import shared from "../../../examples/storm-clicks.json?raw";
import { draft } from "../lib/drafts";
import { type Example, Examples } from "../ui/Examples";
import { Importer } from "../ui/Importer";
import { Heading } from "../ui/layout";
import { Missing, MissingDraft } from "../ui/states";
import { StormBench } from "./StormBench";

const EXAMPLES: Example[] = [
  { name: "first", title: "Clickstream", about: "One topology of six components, on five nodes.", text: first },
  { name: "shared", title: "A shared cluster", about: "Two topologies, on two racks with one GPU.", text: shared },
];

export function StormHome() {
  return (
    <div class="page">
      <Heading title="Storm" />
      <p class="lead">See where each strategy puts a topology's executors, and the load and traffic that follow.</p>
      <Examples section="storm" examples={EXAMPLES} />
      <Importer title="Drop a file here, or choose one">
        A Flux topology in YAML, or a placement request in JSON
      </Importer>
    </div>
  );
}

export function StormSource({ kind, name, query }: { kind: string; name: string; query: URLSearchParams }) {
  const isDraft = kind === "drafts";
  const original = useMemo(() => (isDraft ? draft(name) : EXAMPLES.find((it) => it.name === name)), [isDraft, name]);
  if (!original) return isDraft ? <MissingDraft /> : <Missing>There is no such example.</Missing>;
  return <StormBench address={`storm/${name}`} original={original} query={query} />;
}
