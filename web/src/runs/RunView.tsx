import { Ban, Pause, Play } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { send, v1 } from "../api/client";
import { useAction, useApi } from "../api/hooks";
import type { Run, RunTask } from "../api/types";
import { bytes, change, count, moment, seconds } from "../lib/format";
import { toText } from "../lib/json";
import { href, selectTask } from "../lib/route";
import { DeleteButton, Filter, matches } from "../ui/controls";
import { DataTable } from "../ui/DataTable";
import { Badge, Facts, Stat } from "../ui/display";
import { Card, Heading, TaskPane } from "../ui/layout";
import { Awaited, ProblemNote } from "../ui/states";
import { TaskLink } from "../ui/TaskLink";
import { RunAgainstPlan } from "./RunAgainstPlan";

const isOpen = ({ status }: Run) => status === "running" || status === "paused" || status === "lost";

export function RunView({ id, query }: { id: string; query: URLSearchParams }) {
  const path = v1("runs", id);
  const resource = useApi<Run>(path, { pollWhile: isOpen });
  const action = useAction();
  const run = resource.data;
  if (!run) return <Awaited section="Runs" title="Run" from={resource} />;

  const steer = (wish: { status?: Run["status"]; breakpoints?: string[] }) =>
    action.run(() => send<Run>({ method: "PATCH", path, body: JSON.stringify(wish) }).then(resource.replace));
  const tasks = run.tasks ?? [];
  const task = tasks.find(({ task }) => task === query.get("task"));
  const breakpoint = ({ task, status }: RunTask) => {
    const isSet = run.breakpoints.includes(task);
    const others = run.breakpoints.filter((other) => other !== task);
    return (
      <input
        type="checkbox"
        aria-label={`Pause before ${task}`}
        checked={isSet}
        disabled={!isOpen(run) || status !== "pending"}
        // A click before the last one is answered would undo it.
        onClick={(event) =>
          action.busy ? event.preventDefault() : steer({ breakpoints: isSet ? others : [...others, task] })
        }
      />
    );
  };

  return (
    <div class="bench">
      <Heading
        section="Runs"
        title={run.workflow_name ?? "Unnamed workflow"}
        status={
          <span class="muted status" role="status">
            <Badge state={run.status} />
            Started {moment(run.created_at)}
          </span>
        }
      >
        <a class="button" href={href(["workflows", run.workflow_id])}>
          Its plan
        </a>
        {isOpen(run) ? (
          <>
            <button class="danger" onClick={() => confirm("Cancel this run?") && steer({ status: "cancelled" })}>
              <Ban size={15} />
              Cancel
            </button>
            <button class="primary" onClick={() => steer({ status: run.status === "paused" ? "running" : "paused" })}>
              {run.status === "paused" ? <Play size={15} /> : <Pause size={15} />}
              {run.status === "paused" ? "Resume" : "Pause"}
            </button>
          </>
        ) : (
          <DeleteButton path={path} question="Delete this run?" then={href(["runs"])} action={action} />
        )}
      </Heading>
      <div class="panes">
        <div class="pane-main stack">
          <ProblemNote problem={action.problem ?? resource.problem} />
          <Progress run={run} />
          <RunAgainstPlan run={run} selected={task?.task} />
          <TaskTable tasks={tasks} selected={task} breakpoint={breakpoint} />
        </div>
        {task && (
          <TaskPane task={task.task} onClose={() => selectTask(undefined)}>
            <dl class="stats">
              <Stat label="Time" note={`Predicted: ${seconds(task.predicted_seconds)}`}>
                {seconds(task.seconds)}
              </Stat>
              <Stat label="Output" note={`Predicted: ${bytes(task.predicted_output_bytes)}`}>
                {bytes(task.output_bytes)}
              </Stat>
            </dl>
            <Facts
              rows={{
                Status: <Badge state={task.status} />,
                Platform: task.platform,
                "Started at": task.start_seconds != null && seconds(task.start_seconds),
                Rows: task.rows != null && count(task.rows),
                "Live memory": task.live_bytes != null && bytes(task.live_bytes),
                Breakpoint: breakpoint(task),
              }}
            />
            {task.error && <pre class="tone-bad">{task.error}</pre>}
            {task.details != null && <pre>{toText(task.details)}</pre>}
          </TaskPane>
        )}
      </div>
    </div>
  );
}

function Progress({ run }: { run: Run }) {
  const failed = run.tasks?.find(({ status }) => status === "failed");
  const expected = run.elapsed_seconds + run.remaining_seconds;
  return (
    <section class="card" aria-label="Progress">
      {run.status === "paused" && (
        <p class="banner">
          {run.waiting_before == null ? (
            "The driver will hold before its next task."
          ) : (
            <>
              The driver holds before <TaskLink task={run.waiting_before} />.
            </>
          )}
        </p>
      )}
      {run.status === "lost" && (
        <p class="banner">The driver has fallen silent. The run goes on if it reports again.</p>
      )}
      {failed && (
        <p class="banner bad clipped">
          <TaskLink task={failed.task} /> failed{failed.error ? `: ${failed.error}` : "."}
        </p>
      )}
      <div class="summary">
        <label class="progress">
          <strong>
            {count(run.tasks_finished)} of {count(run.tasks_total)} tasks finished
          </strong>
          <progress value={run.tasks_finished} max={run.tasks_total} />
        </label>
        <dl class="stats">
          <Stat label="Elapsed">{seconds(run.elapsed_seconds)}</Stat>
          {isOpen(run) && <Stat label="Remaining">{seconds(run.remaining_seconds)}</Stat>}
          <Stat label="Predicted">{seconds(run.predicted_seconds)}</Stat>
          {(isOpen(run) || run.status === "succeeded") && (
            <Stat label="Against the plan">{change(expected, run.predicted_seconds)}</Stat>
          )}
        </dl>
      </div>
    </section>
  );
}

function TaskTable(props: { tasks: RunTask[]; selected?: RunTask; breakpoint: (task: RunTask) => ComponentChildren }) {
  const [filter, setFilter] = useState("");
  return (
    <Card title="Tasks" tools={<Filter label="Filter the tasks" value={filter} onInput={setFilter} />}>
      <DataTable
        label="Tasks in order"
        rows={props.tasks.filter(({ task }) => matches(task, filter))}
        isMarked={(task) => task === props.selected}
        columns={[
          { title: "Breakpoint", cell: props.breakpoint },
          { title: "Task", kind: "wide", cell: ({ task }) => <TaskLink task={task} /> },
          { title: "Status", cell: ({ status }) => <Badge state={status} /> },
          { title: "Predicted", kind: "number", cell: (task) => seconds(task.predicted_seconds) },
          { title: "Actual", kind: "number", cell: (task) => seconds(task.seconds) },
          { title: "Difference", kind: "number", cell: (task) => change(task.seconds, task.predicted_seconds) },
          { title: "Rows", kind: "number", cell: (task) => count(task.rows) },
          { title: "Output", kind: "number", cell: (task) => bytes(task.output_bytes) },
        ]}
      />
    </Card>
  );
}
