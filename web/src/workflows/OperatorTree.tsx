import { useMemo } from "preact/hooks";
import type { Operator } from "../api/types";
import { bytes, count, percent, plural, roughly, seconds, sum, words } from "../lib/format";
import { useFirst } from "../ui/controls";
import { Bar, Facts } from "../ui/display";

const DEEPEST_INDENT = 8;

const BASES: Record<Operator["basis"], string> = {
  exact: "exact",
  sample: "from a sample",
  statistics: "from statistics",
  guess: "a guess",
};

interface Row {
  operator: Operator;
  depth: number;
  /** It is one of several inputs. */
  branches: boolean;
}

/** From the result down. A chain stays in one column, and only the inputs of a join or a union step in. */
function rowsOf(root: Operator): Row[] {
  const rows = [];
  const stack: Row[] = [{ operator: root, depth: 0, branches: false }];
  for (let row = stack.pop(); row; row = stack.pop()) {
    rows.push(row);
    const { inputs = [], flattened } = row.operator;
    const branches = inputs.length > 1 && !flattened;
    for (const operator of inputs.toReversed()) stack.push({ operator, depth: row.depth + Number(branches), branches });
  }
  return rows;
}

export function OperatorTree({ root }: { root: Operator }) {
  const rows = useMemo(() => rowsOf(root), [root]);
  const [shown, more] = useFirst(rows, 200);
  const total = sum(rows.map(({ operator }) => operator.seconds));
  return (
    <section class="operators" aria-label="Operators">
      <div class="operator-line operator-titles">
        <h3>Operators</h3>
        <span>Rows</span>
        <span>Size</span>
        <span>Time</span>
      </div>
      {shown.map(({ operator, depth, branches }, index) => (
        <details
          key={index}
          class={branches ? "branch" : undefined}
          style={{ "--depth": Math.min(depth, DEEPEST_INDENT) }}
        >
          <summary class="operator-line">
            <span class="operator-name">
              <strong>{words(operator.operator)}</strong>
              {operator.detail && <code>{operator.detail}</code>}
            </span>
            <span>
              {roughly(operator.rows)}
              {operator.basis === "guess" && <small class="tone-warn">guess</small>}
            </span>
            <span>{bytes(operator.bytes)}</span>
            <span>
              {seconds(operator.seconds)}
              <Bar share={operator.seconds / total} />
            </span>
          </summary>
          <OperatorFacts operator={operator} />
        </details>
      ))}
      {more}
    </section>
  );
}

function OperatorFacts({ operator: { detail, rows, basis, spark_bytes, stage } }: { operator: Operator }) {
  return (
    <Facts
      rows={{
        Detail: detail && <code>{detail}</code>,
        Rows: `${count(rows)}, ${BASES[basis]}`,
        "Spark's own size": bytes(spark_bytes),
        ...(stage && {
          Stage: `${plural(stage.tasks, "task")} in ${plural(stage.waves, "wave")}`,
          "Busiest task": `${percent(stage.largest_task_share)} of the work`,
          CPU: seconds(stage.cpu_seconds),
          Disk: seconds(stage.disk_seconds),
          Network: seconds(stage.network_seconds),
          Overhead: seconds(stage.overhead_seconds),
          Spills: stage.spill_bytes > 0 && bytes(stage.spill_bytes),
        }),
      }}
    />
  );
}
