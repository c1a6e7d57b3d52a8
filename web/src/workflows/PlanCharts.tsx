import * as Plot from "@observablehq/plot";
import { useMemo } from "preact/hooks";
import type { Plan, Step } from "../api/types";
import { bytes, largest, seconds } from "../lib/format";
import { NEUTRAL, type Palette } from "../lib/palette";
import { here, selectTask } from "../lib/route";
import { bytesAxis, Chart, countAxis, secondsAxis } from "../ui/Chart";
import { Card } from "../ui/layout";
import { MARGINS, type Span, Timeline } from "../ui/Timeline";

export const stepSpan = (step: Step, lane: string, colours: Palette): Span => ({
  task: step.task,
  lane,
  start: step.start_seconds,
  finish: step.finish_seconds,
  colour: colours.get(step.platform) ?? NEUTRAL,
  tip: `${step.task}\n${step.platform}, ${seconds(step.seconds)}, from ${seconds(step.start_seconds)}`,
});

interface Props {
  plan: Plan;
  colours: Palette;
  selected?: string;
  /** Whether the Orders view is on offer. */
  hasOrders: boolean;
}

/** The timeline and, on the same axis, the memory that is live. */
export function PlanCharts({ plan, colours, selected, hasOrders }: Props) {
  // A plan without times still has its order.
  const isTimed = plan.steps.some((step) => step.seconds);
  const { timeline, memory } = useMemo(() => {
    const steps = plan.steps.map((step, index) => ({
      ...stepSpan(step, step.resource ?? step.runs_on ?? step.platform, colours),
      ...(isTimed ? {} : { start: index, finish: index + 1 }),
      live: step.live_bytes,
    }));
    const end = largest(steps.map(({ finish }) => finish));
    const x = isTimed ? secondsAxis(end) : countAxis(end);
    const limit = plan.memory_limit_bytes == null ? [] : [plan.memory_limit_bytes];
    const curve = [...steps, ...steps.slice(-1).map((last) => ({ ...last, start: end }))];
    const along = { x: "start", y: "live", curve: "step-after" } as const;
    const held = ({ task, live }: (typeof steps)[number]) => `${bytes(live)} live during ${task}`;
    const memory = (): Plot.PlotOptions => ({
      ...MARGINS,
      height: 160,
      marginTop: 14,
      marginBottom: 26,
      x: { ...x, grid: true },
      y: { ...bytesAxis(1.12 * largest([...steps.map(({ live }) => live), ...limit])), grid: true },
      marks: [
        Plot.areaY(curve, { ...along, fill: "var(--accent)", fillOpacity: 0.14 }),
        Plot.lineY(curve, { ...along, stroke: "var(--accent)" }),
        Plot.ruleY(limit, { stroke: "var(--bad)", strokeDasharray: "5 4", strokeWidth: 1.5 }),
        Plot.text(limit, {
          y: (limit: number) => limit,
          text: (limit: number) => `Limit ${bytes(limit)}${plan.spill ? "; what lies above it goes to disk" : ""}`,
          frameAnchor: "right",
          dy: -9,
          fill: "var(--bad)",
        }),
        Plot.tip(steps, Plot.pointerX({ x1: "start", x2: "finish", y: "live", title: held, maxRadius: 1000 })),
      ],
    });
    return { timeline: { spans: steps, lanes: [...new Set(steps.map(({ lane }) => lane))], x }, memory };
  }, [plan, colours, isTimed]);

  const canBeLimited = plan.memory_limit_bytes == null && plan.steps[0]?.resource == null;
  const between = (plan.switch_seconds ?? 0) + (plan.move_seconds ?? 0);
  const note = between > 0 ? `${seconds(between)} go to switching platforms and moving outputs` : undefined;
  return (
    <Card
      title="Timeline and memory"
      note={isTimed ? note : "By step, since no task has a time"}
      tools={canBeLimited && hasOrders && <a href={here({ tab: "orders" })}>Set a memory limit</a>}
    >
      <Timeline
        label="When each task runs; the Steps view has the figures"
        {...timeline}
        selected={selected}
        onSelect={selectTask}
      />
      <Chart label={`Live memory over time, with a peak of ${bytes(plan.peak_bytes)}`} options={memory} />
    </Card>
  );
}
