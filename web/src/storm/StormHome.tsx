import { useMemo } from "preact/hooks";
import first from "../../../examples/storm-first.json?raw";
import shared from "../../../examples/storm-clicks.json?raw";
import { load } from "../drafts/storage";
import { DraftList, Orphaned } from "../drafts/views";
import { plain } from "../lib/format";
import { type Fields, fieldsOf } from "../lib/json";
import { href } from "../lib/route";
import { type Example, Examples } from "../ui/Examples";
import { Importer } from "../ui/Importer";
import { Heading } from "../ui/layout";
import { Missing, MissingDraft } from "../ui/states";
import { StormBench } from "./StormBench";

const EXAMPLES: Example[] = [
  { name: "first", title: "Clickstream", about: "One topology of six components, on five nodes.", text: first },
  { name: "shared", title: "A shared cluster", about: "Two topologies, on two racks with one GPU.", text: shared },
];

const nameOf = ({ topologies }: Fields) =>
  Array.isArray(topologies) ? topologies.map((topology) => plain(fieldsOf(topology).name)).join(", ") : "";

export function StormHome() {
  return (
    <div class="page">
      <Heading title="Storm" />
      <p class="lead">See where each strategy puts a topology's executors, and the load and traffic that follow.</p>
      <Examples section="storm" examples={EXAMPLES} />
      <Importer title="Drop a file here, or choose one">
        A Flux topology in YAML, or a placement request in JSON
      </Importer>
      <DraftList section="storm" nameOf={nameOf} />
    </div>
  );
}

export function StormSource({ kind, name, query }: { kind: string; name: string; query: URLSearchParams }) {
  const isDraft = kind === "drafts";
  const address = href(["storm", kind, name]);
  const original = useMemo(
    () => (isDraft ? load(address, "opened") : EXAMPLES.find((it) => it.name === name)),
    [isDraft, address, name],
  );
  if (original) return <StormBench {...{ address, original, query }} />;
  return (
    <Orphaned section="storm" address={address}>
      {isDraft ? <MissingDraft /> : <Missing>There is no such example.</Missing>}
    </Orphaned>
  );
}
