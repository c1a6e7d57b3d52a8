import { useMemo } from "preact/hooks";
import { v1 } from "../api/client";
import { useApi } from "../api/hooks";
import type { Placement, PlacementRequest } from "../api/types";
import type { Opened } from "../drafts/storage";
import { useDraft } from "../drafts/useDraft";
import { StorageWarning } from "../drafts/views";
import { EditButtons, RefusedText, TextPane } from "../editor/TextPane";
import { Graph, type GraphNode } from "../graph/Graph";
import { largest, plain, plural } from "../lib/format";
import { type Fields, readObject, toText } from "../lib/json";
import { NEUTRAL, palette } from "../lib/palette";
import { setQuery } from "../lib/route";
import { Choice } from "../ui/Field";
import { ImportNotes } from "../ui/Findings";
import { Card, Heading } from "../ui/layout";
import { Loading, ProblemNote, Spinner } from "../ui/states";
import { ASSUMPTIONS, assumptionsOf } from "./assumptions";
import { Inputs } from "./Inputs";
import { Nodes } from "./Nodes";
import { Outcome } from "./Outcome";
import { componentName, isRequest } from "./request";

const STRATEGIES: Record<NonNullable<PlacementRequest["strategy"]>, string> = {
  search: "dagcast's search",
  even: "Storm: default",
  resource_aware: "Storm: resource-aware",
  isolation: "Storm: isolation",
  multitenant: "Storm: multitenant",
  r_storm: "R-Storm",
  slot_aware: "S-Storm",
  stream_order: "Stream order",
  heaviest_pairs: "Heaviest pairs first",
  partition: "Graph partitioning",
};

const OBJECTIVES: Record<NonNullable<PlacementRequest["objective"]>, string> = {
  throughput: "Highest throughput",
  traffic: "Least traffic",
  latency: "Lowest latency",
  nodes: "Fewest nodes",
  energy: "Least energy",
  balance: "Even load",
  recovery: "Fastest recovery",
};

/** Text that is not JSON is sent as it is, for the server to say where it breaks. */
function usePlacement(text: string, fields: Fields | undefined, strategy: string, objective: string) {
  const body = useMemo(() => {
    const aim = strategy === "search" ? { objective } : { objective: undefined, effort: undefined };
    return fields ? JSON.stringify({ ...fields, strategy, ...aim }) : text;
  }, [text, fields, strategy, objective]);
  const placement = useApi<Placement>(v1("placements"), { body });
  const { answered } = placement;
  const request = useMemo(() => (answered ? (JSON.parse(answered) as PlacementRequest) : undefined), [answered]);
  return { ...placement, strategy, request };
}

/** One request, placed by three strategies side by side. */
export function StormBench({
  address,
  original,
  query,
}: {
  address: string;
  original: Opened;
  query: URLSearchParams;
}) {
  const draft = useDraft(address, original.text);
  const { text } = draft;
  const fields = useMemo(() => readObject(text), [text]);
  const hasAssumedNodes = useMemo(
    () => original.isClusterAssumed && plain(fields?.nodes) === plain(readObject(original.text)?.nodes),
    [fields, original],
  );
  const objective = query.get("objective") ?? plain(fields?.objective ?? "throughput");
  const [first, second = "even", third = "resource_aware"] = query.get("compare")?.split(",") ?? [];
  const columns = [
    usePlacement(text, fields, first ?? plain(fields?.strategy ?? "search"), objective),
    usePlacement(text, fields, second, objective),
    usePlacement(text, fields, third, objective),
  ] as const;
  const [{ request, loading, reload, ...lead }] = columns;
  const problem = loading ? undefined : lead.problem;
  const isEditing = query.has("edit");
  const selected = query.get("component") ?? undefined;

  const { nodes, edges, colours } = useMemo(() => drawing(request), [request]);
  const assumed = request ? assumptionsOf(request, Boolean(hasAssumedNodes)) : [];
  const answers = columns.flatMap(({ data, problem }) => (data && !problem ? [data] : []));
  const busiest = largest(columns.map(({ data }) => data?.predicted.links[0]?.bytes_per_s ?? 0));
  const compare = (column: number, strategy: string) =>
    setQuery({ compare: columns.map((it, index) => (index === column ? strategy : it.strategy)).join() });
  const [only, ...others] = request?.topologies ?? [];
  const title =
    only && others.length === 0
      ? only.name
      : request
        ? plural(request.topologies.length, "topology", "topologies")
        : "Placement";

  return (
    <div class="bench">
      <Heading section="Storm" title={title} status={request && columns.some((it) => it.loading) && <Spinner />}>
        <div class="inline-fields">
          <Choice
            label="Search for"
            value={objective}
            options={OBJECTIVES}
            onChange={(objective) => setQuery({ objective })}
          />
        </div>
        <EditButtons isEditing={isEditing} draft={draft} />
      </Heading>
      <div class="panes">
        {isEditing && <TextPane title="Request" fileName="placement.json" {...{ draft, problem }} />}
        <div class="pane-main stack" aria-busy={columns.some((it) => it.loading)}>
          <StorageWarning draft={draft} />
          {!isEditing && <RefusedText problem={problem} retry={reload} />}
          {problem && request && <p class="banner">This is the last placement that the server could make.</p>}
          <ImportNotes findings={original.findings} />
          {request && (
            <Card title="Components" note="Pick one to find its executors">
              <Graph
                label="Components"
                {...{ nodes, edges, selected }}
                onSelect={(id) => setQuery({ component: id === selected ? undefined : id })}
              />
            </Card>
          )}
          {request && (
            <details class="card inputs" open={original.isClusterAssumed}>
              <summary>
                <strong>Nodes and loads</strong>
                {assumed.length > 0 && (
                  <span class="tone-warn">
                    Until you give them here, these are assumed: {assumed.map((it) => ASSUMPTIONS[it]).join("; ")}.
                  </span>
                )}
              </summary>
              {isRequest(fields) && <Inputs request={fields} onChange={(changed) => draft.set(toText(changed))} />}
            </details>
          )}
          <p class="muted">
            Each row in a node is a worker, with its executors counted by component. The thicker an arc, the more
            traffic between two nodes.
          </p>
          <div class="columns strategies">
            {columns.map((column, index) => (
              <section key={index} class="card" aria-label={`Placement ${index + 1}`}>
                <div class="card-head">
                  <Choice
                    label="Strategy"
                    value={column.strategy}
                    options={STRATEGIES}
                    onChange={(to) => compare(index, to)}
                  />
                </div>
                {column.problem && column.problem.detail !== lead.problem?.detail ? (
                  <ProblemNote problem={column.problem} retry={column.reload} />
                ) : column.data && column.request ? (
                  <>
                    <Outcome placement={column.data} rivals={answers} assumed={assumed} />
                    <Nodes
                      request={column.request}
                      placement={column.data}
                      {...{ colours, busiest, selected, assumed }}
                    />
                  </>
                ) : (
                  column.loading && <Loading>Placing…</Loading>
                )}
              </section>
            ))}
          </div>
        </div>
      </div>
    </div>
  );
}

function drawing(request?: PlacementRequest) {
  const topologies = request?.topologies ?? [];
  const name = (topology: string, component: string) => (request ? componentName(request, topology, component) : "");
  const components = topologies.flatMap((topology) =>
    topology.components.map((component) => ({ ...component, id: name(topology.name, component.id) })),
  );
  const colours = palette(components.map(({ id }) => id));
  const nodes = components.map(({ id, kind, parallelism }): GraphNode => ({
    id,
    colour: colours.get(id) ?? NEUTRAL,
    detail: `${kind} · ${plural(parallelism ?? 1, "executor")}`,
  }));
  const edges = topologies.flatMap((topology) =>
    (topology.streams ?? []).map(({ from, to }) => ({ from: name(topology.name, from), to: name(topology.name, to) })),
  );
  return { nodes, edges, colours };
}
