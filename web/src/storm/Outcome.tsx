import type { Placement } from "../api/types";
import { byteRate, count, largest, number, percent, roughly, sum } from "../lib/format";
import { useFirst } from "../ui/controls";
import { Bar, Message, StateIcon } from "../ui/display";

type Predicted = Placement["predicted"];

const FIGURES: [label: string, read: (predicted: Predicted) => number, format: (value: number) => string][] = [
  ["Node to node", (it) => it.inter_node_bytes_per_s, byteRate],
  ["Worker to worker", (it) => it.inter_worker_bytes_per_s, byteRate],
  ["Worst latency", (it) => largest(it.topologies.map(({ latency_ms }) => latency_ms)), (ms) => `${number(ms)} ms`],
  ["Throughput", (it) => sum(it.topologies.map(({ throughput_per_s }) => throughput_per_s)), (n) => `${roughly(n)}/s`],
  ["Fullest node", (it) => it.max_utilization, percent],
  ["Nodes used", (it) => it.nodes_used, count],
  ["Power", (it) => it.watts, (watts) => `${count(watts)} W`],
];

/** A placement's figures, each on the scale of its rivals', and what it leaves undone. */
export function Outcome({ placement, rivals }: { placement: Placement; rivals: Placement[] }) {
  const [faults, more] = useFirst(
    [
      ...placement.unplaced.map(({ topology, reason }) => `\`${topology}\` is not placed: ${reason}`),
      ...placement.evicted.map((topology) => `\`${topology}\` is evicted`),
      ...placement.violations.map(({ message }) => message),
    ],
    2,
  );
  return (
    <>
      <dl class="figures">
        {FIGURES.map(([label, read, format]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>
              <Bar
                share={read(placement.predicted) / largest([placement, ...rivals].map((it) => read(it.predicted)))}
              />
              <span>{format(read(placement.predicted))}</span>
            </dd>
          </div>
        ))}
      </dl>
      <div class="findings">
        {faults.length > 0 && (
          <ul aria-label="Faults">
            {faults.map((fault, index) => (
              <li key={index}>
                <StateIcon state="warning" />
                <div>
                  <Message text={fault} />
                </div>
              </li>
            ))}
          </ul>
        )}
        {more}
      </div>
    </>
  );
}
