import * as Plot from "@observablehq/plot";
import { useMemo } from "preact/hooks";
import type { Column } from "../api/types";
import { largest, percent, plain, roughly, sum } from "../lib/format";
import { Chart } from "../ui/Chart";
import { Bar } from "../ui/display";

const BINS = 32;
const COMMON_VALUES = 5;

/** Where a value lies on an axis, if its type has one. */
function position(value: unknown, type: string): number {
  if (/^(date|timestamp)/i.test(type)) {
    const time = plain(value).replace(" ", "T");
    return Date.parse(/T[\d:.]+$/.test(time) ? `${time}Z` : time);
  }
  return /^(string|varchar|char|binary|boolean)/i.test(type) ? NaN : Number(value);
}

/** The server's buckets hold equally many rows. Bins of equal width show the shape, so each bucket is spread over them. */
function bins(bounds: number[], most: number) {
  const [low = 0, high = 0] = [bounds[0], bounds.at(-1)];
  const width = (high - low) / most;
  const buckets = bounds.slice(1).map((to, index) => ({ from: bounds[index] ?? to, to }));
  const shareBelow = (x: number) =>
    sum(buckets.map(({ from, to }) => (x <= from ? 0 : x >= to ? 1 : (x - from) / (to - from)))) / buckets.length;
  return Array.from({ length: most }, (_, index) => {
    const [from, to] = [low + index * width, low + (index + 1) * width];
    return { from, to, share: (index === most - 1 ? 1 : shareBelow(to)) - shareBelow(from) };
  });
}

export function Distribution({ column, rows }: { column: Column; rows?: number | null }) {
  const { name, histogram, distinct, nulls } = column;
  const type = column.type ?? "";
  const common = column.most_common?.slice(0, COMMON_VALUES) ?? [];
  const options = useMemo(() => {
    const bounds = histogram?.map((bound) => position(bound, type)) ?? [];
    const span = (bounds.at(-1) ?? 0) - (bounds[0] ?? 0);
    if (!bounds.every(Number.isFinite) || !(span > 0 && span < Infinity)) return undefined;
    const isTime = /^(date|timestamp)/i.test(type);
    const title = ({ share }: { share: number }) =>
      rows ? `${roughly(share * (rows - (nulls ?? 0)))} rows` : percent(share);
    const shares = bins(bounds, Math.max(1, Math.min(BINS, distinct ?? BINS)));
    return (): Plot.PlotOptions => ({
      height: 116,
      margin: 20,
      marginTop: 4,
      x: {
        type: isTime ? "utc" : "linear",
        ticks: 4,
        tickSize: 3,
        label: null,
        ...(!isTime && { tickFormat: span > 1e4 ? roughly : undefined }),
      },
      y: { axis: null },
      marginBottom: isTime ? 30 : 20,
      marks: [
        Plot.rectY(shares, {
          x1: "from",
          x2: "to",
          y: "share",
          fill: "var(--accent)",
          fillOpacity: 0.7,
          insetRight: 1,
          title,
        }),
      ],
    });
  }, [histogram, type, distinct, nulls, rows]);

  if (options && (common.length === 0 || (distinct ?? Infinity) > COMMON_VALUES)) {
    return <Chart label={`Histogram of ${name}`} options={options} />;
  }
  if (common.length === 0) return <p class="muted no-distribution">No values to show</p>;
  const most = largest(common.map((value) => value.rows));
  return (
    <ul class="common-values" aria-label={`Most common values of ${name}`}>
      {common.map((entry, index) => (
        <li key={index}>
          <span class="clipped" title={plain(entry.value)}>
            {plain(entry.value) || "(empty)"}
          </span>
          <Bar share={entry.rows / most} />
          <span class="muted">{roughly(entry.rows)}</span>
        </li>
      ))}
    </ul>
  );
}
