import { Trash2, X } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Problem } from "../api/types";
import { CodeEditor, withPlainBreaks } from "../editor/CodeEditor";
import { wordAt } from "../editor/locate";
import { plain } from "../lib/format";
import { type Fields, fieldsOf, typed } from "../lib/json";
import { selectTask } from "../lib/route";
import { IconButton } from "../ui/controls";
import { Message } from "../ui/display";
import { Choice, Field, named } from "../ui/Field";
import { changeTask, type Edit, link, merged, names, renameTask, type Task, unlink, type Workflow } from "./workflow";

const KINDS = { code: "Code with a known cost", sql: "Spark SQL", ml: "Machine learning" };
const ALGORITHMS = named([
  "logistic_regression",
  "linear_regression",
  "decision_tree",
  "random_forest",
  "gradient_boosting",
  "naive_bayes",
  "kmeans",
]);

interface Props {
  task: Task;
  workflow: Workflow;
  edit: (edit: Edit) => void;
  problem?: Problem;
}

/** The common fields of a task. The text has them all. */
export function TaskForm({ task, workflow, edit, problem }: Props) {
  const [taken, setTaken] = useState<string>();
  const change = (changes: Fields) => edit(changeTask(task.id, () => changes));
  const isAtFault = (...path: string[]) =>
    problem?.pointer === `/tasks/${workflow.tasks.indexOf(task)}/${path.join("/")}`;
  const kind = ["sql", "ml", "spark_plan"].find((field) => task[field] != null) ?? "code";
  const parents = [...new Set([...names(task.depends_on), ...names(task.after)])];
  const others = workflow.tasks.map(({ id }) => id).filter((id) => id !== task.id && !parents.includes(id));

  const rename = (id: string) => {
    const isTaken = workflow.tasks.some((other) => other.id === id);
    setTaken(isTaken ? id : undefined);
    if (isTaken || !id) return;
    edit(renameTask(task.id, id));
    selectTask(id);
  };
  const become = (kind: string) =>
    change({
      sql: kind === "sql" ? `SELECT ${parents[0] ? `* FROM \`${parents[0].replaceAll("`", "``")}\`` : "1"}` : undefined,
      ml: kind === "ml" ? { algorithm: "logistic_regression" } : undefined,
      // A declared cost would override the estimate.
      cost: kind === "code" ? { seconds: 1 } : undefined,
      spark_plan: undefined,
    });
  const figure = (label: string, group: string, field: string, placeholder: string) => (
    <Field
      label={label}
      placeholder={placeholder}
      value={plain(fieldsOf(task[group])[field])}
      invalid={isAtFault(group, field)}
      onInput={(text) => change({ [group]: merged(task[group], { [field]: typed(text) }) })}
    />
  );
  const sql = plain(task.sql);
  const sqlError =
    problem?.line != null && isAtFault("sql")
      ? { ...wordAt(withPlainBreaks(sql), problem.line, problem.column ?? 1), message: problem.detail }
      : undefined;

  return (
    <div class="stack task-form">
      <div class="fields">
        <Field label="Id" value={task.id} invalid={taken !== undefined} onCommit={rename} />
        <Field
          label="Platform"
          placeholder={kind === "code" || kind === "ml" ? "python" : "spark"}
          value={plain(task.platform)}
          invalid={isAtFault("platform")}
          onInput={(platform) => change({ platform: platform || undefined })}
        />
      </div>
      {taken !== undefined && (
        <p class="tone-bad" role="alert">
          Another task is called {taken}.
        </p>
      )}
      <Choice label="Kind" value={kind} options={KINDS} onChange={become} />
      {kind === "sql" && (
        <CodeEditor label="SQL" language="sql" value={sql} onChange={(sql) => change({ sql })} error={sqlError} />
      )}
      {sqlError && (
        <p class="tone-bad">
          <Message text={sqlError.message} />
        </p>
      )}
      {kind === "ml" && (
        <>
          <Choice
            label="Algorithm"
            value={plain(fieldsOf(task.ml).algorithm)}
            options={ALGORITHMS}
            onChange={(algorithm) => change({ ml: merged(task.ml, { algorithm }) })}
          />
          <div class="fields">
            {figure("Rows", "ml", "rows", "its input's")}
            {figure("Features", "ml", "features", "its input's")}
          </div>
        </>
      )}
      <div class="fields">
        {figure("Seconds", "cost", "seconds", kind === "code" ? "unknown" : "estimated")}
        {figure("Output size", "cost", "output_bytes", kind === "code" ? "such as 200m" : "estimated")}
      </div>
      <Choice
        label="Depends on"
        value=""
        options={Object.fromEntries([["", "Add a task…"], ...others.map((id): [string, string] => [id, id])])}
        onChange={(parent) => parent && edit(link(parent, task.id))}
      />
      {parents.length > 0 && (
        <ul class="chips" aria-label="Dependencies">
          {parents.map((parent) => (
            <li key={parent} class="chip">
              {parent}
              <IconButton
                icon={X}
                label={`Stop depending on ${parent}`}
                onClick={() => edit(unlink(parent, task.id))}
              />
            </li>
          ))}
        </ul>
      )}
      <button class="danger" onClick={() => edit(renameTask(task.id))}>
        <Trash2 size={15} />
        Remove the task
      </button>
    </div>
  );
}
