import * as Plot from "@observablehq/plot";
import { useCallback } from "preact/hooks";
import { Chart } from "./Chart";

export interface Span {
  task: string;
  lane: string;
  start: number;
  finish: number;
  colour: string;
  tip: string;
}

interface Props {
  label: string;
  spans: Span[];
  lanes: string[];
  x: Plot.ScaleOptions & { domain: number[] };
  selected?: string;
  onSelect?: (task: string) => void;
}

/** Shared by the charts that stand below a timeline, so that their axes line up. */
export const MARGINS = { marginLeft: 92, marginRight: 28 };

const LETTER_WIDTH = 6.4;

export function Timeline({ label, spans, lanes, x, selected, onSelect }: Props) {
  const options = useCallback(
    (width: number): Plot.PlotOptions => {
      const perPixel = (x.domain[1] ?? 1) / (width - MARGINS.marginLeft - MARGINS.marginRight);
      const pixels = (span: Span) => (span.finish - span.start) / perPixel;
      // A hairline parts neighbours, and even the shortest task shows.
      const end = (span: Span) => span.start + Math.max(pixels(span) - 1, 1.5) * perPixel;
      const bars = { x1: "start", x2: end, y: "lane" };
      const name = ({ task, ...span }: Span) => {
        const room = Math.floor((pixels({ task, ...span }) - 8) / LETTER_WIDTH);
        return task.length <= room ? task : room >= 5 ? `${task.slice(0, room - 1)}…` : null;
      };
      return {
        ...MARGINS,
        marginTop: 2,
        marginBottom: 26,
        height: 28 + lanes.length * 32,
        x: { ...x, grid: true },
        y: { type: "band", domain: lanes, padding: 0.22, axis: null },
        color: { type: "identity" },
        marks: [
          Plot.axisY({ tickSize: 0, tickPadding: 8, label: null, lineWidth: 7.5, textOverflow: "ellipsis" }),
          Plot.barX(spans, { ...bars, fill: "colour", rx: 3, title: "tip", className: onSelect && "pickable" }),
          Plot.barX(
            spans.filter((span) => span.task === selected),
            { ...bars, fill: "none", stroke: "var(--text)", strokeWidth: 2, rx: 3, inset: -1 },
          ),
          Plot.text(spans.filter(name), {
            x: "start",
            y: "lane",
            text: name,
            dx: 5,
            textAnchor: "start",
            fill: "var(--on-colour)",
            fontWeight: 500,
            pointerEvents: "none",
          }),
        ],
      };
    },
    [spans, lanes, x, selected, onSelect],
  );
  return <Chart label={label} options={options} onPick={(index) => spans[index] && onSelect?.(spans[index].task)} />;
}
