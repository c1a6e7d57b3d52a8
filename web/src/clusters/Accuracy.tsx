import * as Plot from "@observablehq/plot";
import { ChartScatter } from "lucide-preact";
import { useCallback } from "preact/hooks";
import { v1 } from "../api/client";
import { useApi } from "../api/hooks";
import type { ClusterAccuracy } from "../api/types";
import { count, percent, seconds } from "../lib/format";
import { Chart } from "../ui/Chart";
import { DataTable } from "../ui/DataTable";
import { Card } from "../ui/layout";
import { Empty, Loaded } from "../ui/states";

const KINDS = [
  { kind: "sql", name: "Queries", colour: "var(--orange)", symbol: "circle", glyph: "●" },
  { kind: "ml", name: "ML jobs", colour: "var(--sky)", symbol: "square", glyph: "■" },
  { kind: "tasks", name: "Workflow tasks", colour: "var(--green)", symbol: "triangle", glyph: "▲" },
] as const;

/** A logarithmic axis has no 0. */
const SHORTEST_SECONDS = 0.001;
const TICKS = [0.001, 0.01, 0.1, 0.3, 1, 3, 10, 30, 120, 600, 3600, 6 * 3600, 48 * 3600];

export function Accuracy({ cluster }: { cluster: string }) {
  const accuracy = useApi<ClusterAccuracy>(v1("clusters", cluster, "accuracy"));
  return (
    <Card title="Predicted against actual" note="Each run was predicted without knowing it">
      <Loaded from={accuracy}>
        {(data) =>
          KINDS.some(({ kind }) => data[kind].sample?.length) ? (
            <div class="chart-and-table">
              <Scatter accuracy={data} />
              <DataTable
                label="Errors by kind of run"
                rows={KINDS.map((kind) => ({ ...kind, ...data[kind.kind] }))}
                columns={[
                  {
                    title: "Kind",
                    cell: ({ name, colour, glyph }) => (
                      <span class="glyph" data-glyph={glyph} style={{ "--colour": colour }}>
                        {name}
                      </span>
                    ),
                  },
                  { title: "Runs", kind: "number", cell: (row) => count(row.observations) },
                  { title: "Median error", kind: "number", cell: (row) => percent(row.median_error) },
                  { title: "Mean error", kind: "number", cell: (row) => percent(row.mean_error) },
                ]}
              />
            </div>
          ) : (
            <Empty icon={ChartScatter} title="Nothing to compare yet">
              Runs and observations teach this cluster. A workflow's task is compared from its second run on.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

function Scatter({ accuracy }: { accuracy: ClusterAccuracy }) {
  const options = useCallback((): Plot.PlotOptions => {
    const runs = KINDS.flatMap(({ kind, colour, symbol }) =>
      (accuracy[kind].sample ?? []).map((run) => ({
        colour,
        symbol,
        predicted: Math.max(run.predicted_seconds, SHORTEST_SECONDS),
        actual: Math.max(run.seconds, SHORTEST_SECONDS),
        title: `Predicted ${seconds(run.predicted_seconds)}, took ${seconds(run.seconds)}`,
      })),
    );
    const times = runs.flatMap(({ predicted, actual }) => [predicted, actual]);
    const [low, high] = [Math.min(...times) / 2, Math.max(...times) * 2];
    const ticks = TICKS.filter((tick) => tick >= low && tick <= high);
    const axis: Plot.ScaleOptions = {
      type: "log",
      domain: [low, high],
      ticks,
      tickFormat: seconds,
      tickSize: 0,
      grid: true,
    };
    return {
      height: 320,
      marginLeft: 52,
      marginTop: 28,
      marginBottom: 40,
      x: { ...axis, label: "Predicted", labelAnchor: "center", labelArrow: "none" },
      y: { ...axis, label: "Actual", labelArrow: "none" },
      color: { type: "identity" },
      symbol: { type: "identity" },
      marks: [
        Plot.link([0], { x1: low, y1: low, x2: high, y2: high, stroke: "var(--neutral)", strokeDasharray: "4 4" }),
        Plot.dot(runs, {
          x: "predicted",
          y: "actual",
          fill: "colour",
          symbol: "symbol",
          r: 4,
          title: "title",
          tip: true,
        }),
      ],
    };
  }, [accuracy]);
  return <Chart label="Each run's actual time against its predicted time" options={options} />;
}
