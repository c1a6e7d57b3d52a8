import { useState } from "preact/hooks";
import { v1 } from "../api/client";
import { useAction, useApi } from "../api/hooks";
import type { Column, Table } from "../api/types";
import { bytes, count, moment, percent, plain, roughly } from "../lib/format";
import { href } from "../lib/route";
import { DeleteButton, Filter, matches, useFirst } from "../ui/controls";
import { Stat } from "../ui/display";
import { Heading } from "../ui/layout";
import { Awaited, ProblemNote } from "../ui/states";
import { Distribution } from "./Distribution";
import { Uploader } from "./Uploader";

export function TableView({ name }: { name: string }) {
  const path = v1("tables", name);
  const resource = useApi<Table>(path);
  const action = useAction();
  const [filter, setFilter] = useState("");
  const table = resource.data;
  const columns = table?.columns ?? [];
  const [shown, more] = useFirst(
    columns.filter((column) => matches(column.name, filter)),
    24,
  );
  if (!table) return <Awaited section="Tables" title={name} from={resource} />;

  const partitions = table.partitioned_by?.length ? `Partitioned by ${table.partitioned_by.join(", ")}` : undefined;
  return (
    <div class="page">
      <Heading section="Tables" title={name} status={<span class="muted">Updated {moment(table.updated_at)}</span>}>
        <Filter label="Filter the columns" value={filter} onInput={setFilter} />
        <DeleteButton
          path={path}
          question={`Delete the statistics of ${name}?`}
          then={href(["tables"])}
          action={action}
          shown={resource}
        />
      </Heading>
      <ProblemNote problem={action.problem ?? resource.problem} />
      <div class="card summary">
        <dl class="stats">
          <Stat label="Rows">{count(table.rows)}</Stat>
          <Stat label="Columns">{count(columns.length)}</Stat>
          <Stat label="On disk" note={[table.format, table.compression].filter(Boolean).join(", ")}>
            {bytes(table.size_bytes)}
          </Stat>
          <Stat label="Files" note={partitions}>
            {count(table.files)}
          </Stat>
        </dl>
      </div>
      <div class="tiles">
        {shown.map((column) => (
          <ColumnCard key={column.name} column={column} rows={table.rows} />
        ))}
      </div>
      {more}
      <Uploader table={name} onStored={resource.reload} />
    </div>
  );
}

function ColumnCard({ column, rows }: { column: Column; rows?: number | null }) {
  const { name, type, distinct, nulls, min, max } = column;
  const missing = nulls != null && rows ? (nulls < rows / 100 ? "<1%" : percent(nulls / rows)) : undefined;
  return (
    <section class="card column" aria-label={name}>
      <div class="column-head">
        <h2 class="clipped" title={name}>
          {name}
        </h2>
        <code class="clipped">{type}</code>
      </div>
      <p class="muted clipped">
        {[
          distinct != null && `${roughly(distinct)} distinct`,
          nulls === 0 ? "no nulls" : missing && `${missing} null`,
          min != null && max != null && `${plain(min)} to ${plain(max)}`,
        ]
          .filter(Boolean)
          .join(" · ")}
      </p>
      <Distribution column={column} rows={rows} />
    </section>
  );
}
