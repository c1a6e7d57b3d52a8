import { useState } from "preact/hooks";
import { send, v1 } from "../api/client";
import { useAction, useApi } from "../api/hooks";
import type { Cluster } from "../api/types";
import { exactBytes, moment, plain } from "../lib/format";
import { typed } from "../lib/json";
import { href } from "../lib/route";
import { DeleteButton, onSubmit } from "../ui/controls";
import { Field } from "../ui/Field";
import { Card, Heading } from "../ui/layout";
import { Awaited, ProblemNote } from "../ui/states";
import { Accuracy } from "./Accuracy";

const FIELDS: [keyof Cluster, label: string][] = [
  ["nodes", "Nodes"],
  ["cores_per_node", "Cores per node"],
  ["spark_version", "Spark version"],
  ["switch_seconds", "Seconds to switch platform"],
  ["executor_memory_bytes", "Executor memory"],
  ["driver_memory_bytes", "Driver memory"],
  ["python_memory_bytes", "Python memory"],
  ["network_bytes_per_s", "Network, a second"],
  ["disk_read_bytes_per_s", "Disk read, a second"],
  ["disk_write_bytes_per_s", "Disk write, a second"],
];

function shown(cluster: Cluster, field: keyof Cluster): string {
  const value = cluster[field];
  if (field === "spark_conf") {
    return Object.entries(cluster.spark_conf ?? {})
      .map(([name, setting]) => `${name}=${setting}`)
      .join("\n");
  }
  return typeof value === "number" && field.includes("bytes") ? exactBytes(value) : plain(value);
}

function read(field: string, text: string): unknown {
  // As a number, 3.10 would be 3.1.
  if (field === "spark_version") return text || undefined;
  if (field !== "spark_conf") return typed(text);
  // As in spark-defaults.conf, a space will do for the equals sign.
  const settings = text.matchAll(/^[ \t]*([^\s=#]+)[ \t]*=?[ \t]*(.*)$/gm);
  return Object.fromEntries([...settings].map(([, name = "", value = ""]) => [name, value.trim()]));
}

export function ClusterView({ name }: { name: string }) {
  const path = v1("clusters", name);
  const resource = useApi<Cluster>(path);
  const [changes, setChanges] = useState<Partial<Record<keyof Cluster, string>>>({});
  const [isSaved, setSaved] = useState(false);
  const action = useAction();
  const cluster = resource.data;
  if (!cluster) return <Awaited section="Clusters" title={name} from={resource} />;

  const save = async () => {
    const changed = Object.entries(changes).map(([field, text]): [string, unknown] => [field, read(field, text)]);
    const body = JSON.stringify({ ...cluster, ...Object.fromEntries(changed) });
    resource.replace(await send({ method: "PUT", path, body }));
    setChanges({});
    setSaved(true);
  };
  const value = (field: keyof Cluster) => changes[field] ?? shown(cluster, field);
  const change = (field: keyof Cluster) => (text: string) => setChanges({ ...changes, [field]: text });
  const isAtFault = (field: string) => action.problem?.pointer?.split("/")[1] === field;
  const isChanged = Object.keys(changes).length > 0;
  const question = `${name === "default" ? "Reset" : "Delete"} ${name}, and forget all that it has learned?`;
  return (
    <div class="page">
      <Heading section="Clusters" title={name} status={<span class="muted">Updated {moment(cluster.updated_at)}</span>}>
        <DeleteButton path={path} question={question} then={href(["clusters"])} action={action} />
      </Heading>
      <Card title="Machines" note="A node is one Spark executor. An empty field takes its default.">
        <form class="card-body stack" onSubmit={onSubmit(() => action.run(save))}>
          <div class="fields four">
            {FIELDS.map(([field, label]) => (
              <Field
                key={field}
                label={label}
                value={value(field)}
                invalid={isAtFault(field)}
                onInput={change(field)}
              />
            ))}
          </div>
          <label class="field">
            Spark settings, one a line. They win over the fields above.
            <textarea
              rows={3}
              spellcheck={false}
              placeholder="spark.sql.shuffle.partitions=400"
              aria-invalid={isAtFault("spark_conf")}
              value={value("spark_conf")}
              onInput={(event) => change("spark_conf")(event.currentTarget.value)}
            />
          </label>
          <ProblemNote problem={action.problem} />
          <div class="actions">
            <span class="muted" role="status">
              {isSaved && !isChanged && "Saved"}
            </span>
            <button class="primary" disabled={!isChanged || action.busy}>
              Save
            </button>
          </div>
        </form>
      </Card>
      <Accuracy cluster={name} />
    </div>
  );
}
