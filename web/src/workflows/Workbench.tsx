import { send, v1 } from "../api/client";
import { useAction } from "../api/hooks";
import type { Finding, StoredWorkflow, WorkflowEntry } from "../api/types";
import { discard, load, type Opened, store } from "../drafts/storage";
import { StorageWarning } from "../drafts/views";
import { EditButtons, RefusedText, TextPane } from "../editor/TextPane";
import { moment, plain } from "../lib/format";
import { fieldsOf } from "../lib/json";
import { go, href, selectTask } from "../lib/route";
import { DeleteButton, oneOf, Tabs } from "../ui/controls";
import { ImportNotes } from "../ui/Findings";
import { Heading, TaskPane } from "../ui/layout";
import { Loading, ProblemNote, Spinner } from "../ui/states";
import { ClusterSweep } from "./ClusterSweep";
import { Orders } from "./Orders";
import { PlanCharts } from "./PlanCharts";
import { PlanGraph } from "./PlanGraph";
import { StepDetails } from "./StepDetails";
import { StepTable } from "./StepTable";
import { Summary } from "./Summary";
import { TaskForm } from "./TaskForm";
import { useBench } from "./useBench";
import { changeCluster, changeTask, merged } from "./workflow";

interface Props {
  /** Under which its edits are kept. */
  address: string;
  original: Opened;
  stored?: StoredWorkflow;
  query: URLSearchParams;
}

const PLAN_TABS = { plan: "Plan", steps: "Steps" };
/** The further two plan the workflow's text again. */
const TABS = { ...PLAN_TABS, orders: "Orders", sweep: "Cluster size" };

/** A workflow with its plan, and the means to change it. */
export function Workbench({ address, original, stored, query }: Props) {
  const bench = useBench(address, original.text, stored);
  const { draft, workflow, planned, answer, problem, edit, colours, implied } = bench;
  const action = useAction();
  const isEditing = query.has("edit");
  const isRedacted = bench.isStored && stored?.redacted === true;
  const tabs: Record<string, string> = isRedacted ? PLAN_TABS : TABS;
  const tab = oneOf(tabs, query.get("tab"), "plan");
  const task = workflow?.tasks.find(({ id }) => id === query.get("task"));
  const selected = task?.id;
  const name = plain(workflow?.name) || "Unnamed workflow";

  const submit = async () => {
    const { id } = await send<WorkflowEntry>({ method: "POST", path: v1("workflows"), body: draft.text });
    const [submitted, latest] = [href(["workflows", id]), load(address, "edit")];
    discard(address);
    // What was typed while the server planned becomes an edit of the new workflow.
    if (latest && latest.text !== draft.text) store(submitted, "edit", latest);
    go(submitted);
  };
  const apply =
    edit &&
    (({ task, fix }: Finding) => {
      const withFix = (holder: unknown) => ({ spark_conf: merged(fieldsOf(holder).spark_conf, fix?.spark_conf ?? {}) });
      edit(task == null ? changeCluster(withFix(workflow?.cluster)) : changeTask(task, withFix));
    });

  return (
    <div class="bench">
      <Heading
        section="Workflows"
        title={name}
        status={
          <span class="muted status" role="status">
            {bench.isStored
              ? `Submitted ${moment(stored?.created_at)}`
              : draft.isEdited
                ? "Edited, not submitted"
                : "Not submitted"}
            {bench.isPlanning && answer && <Spinner />}
          </span>
        }
      >
        <EditButtons isEditing={isEditing} draft={draft} />
        {stored && bench.isStored ? (
          <>
            <a class="button" href={href(["runs"], { workflow: stored.id })}>
              Its runs
            </a>
            <DeleteButton
              path={v1("workflows", stored.id)}
              question={`Delete ${name}, and the record of its runs?`}
              then="#/"
              action={action}
            />
          </>
        ) : (
          <button class="primary" disabled={action.busy || Boolean(problem?.status)} onClick={() => action.run(submit)}>
            Submit
          </button>
        )}
      </Heading>
      <div class="panes">
        {isEditing && <TextPane title="Workflow" fileName={`${name}.json`} draft={draft} problem={problem} />}
        <div class="pane-main stack" aria-busy={bench.isPlanning}>
          <StorageWarning draft={draft} />
          {stored?.redacted && (
            <p class="notice">
              The read-only token does not see this workflow's literals or its tables' declared values.{" "}
              {!isRedacted
                ? "The plan of your edits is made without them."
                : stored.status === "planned" && !answer
                  ? "Its plan is made anew for this token, and that is no longer possible: a table may be gone."
                  : "Its plan is made anew without rare values, and may differ from the stored one."}
            </p>
          )}
          <ProblemNote problem={action.problem}>
            {action.problem?.code === "run_in_progress" && (
              <a class="button" href={href(["runs"], { workflow: stored?.id })}>
                Go to its runs
              </a>
            )}
          </ProblemNote>
          {!isEditing && <RefusedText problem={problem} retry={bench.retry} />}
          {!answer && bench.isPlanning && <Loading>Planning…</Loading>}
          {answer && <Summary answer={answer} isOutdated={problem !== undefined} onApply={apply} />}
          <ImportNotes findings={original.findings} onSelect={selectTask} />
          {answer && <Tabs name="tab" label="Views of the plan" tabs={tabs} current={tab} />}
          {workflow && (answer ? tab === "plan" : problem) && (
            <PlanGraph {...{ bench, workflow, selected, isEditing }} />
          )}
          {answer && tab === "plan" && (
            <PlanCharts plan={answer.plan} {...{ colours, selected }} hasOrders={!isRedacted} />
          )}
          {answer && tab === "steps" && <StepTable plan={answer.plan} {...{ colours, selected }} />}
          {answer && planned && tab === "orders" && <Orders plan={answer.plan} {...{ planned, colours, edit }} />}
          {answer && planned && tab === "sweep" && <ClusterSweep {...{ planned, query, edit }} />}
        </div>
        {task && (
          <TaskPane task={task.id} onClose={() => selectTask(undefined)}>
            {isEditing && workflow && edit && (
              <TaskForm key={task.id} {...{ address, task, workflow, implied, edit, problem }} />
            )}
            {answer && <StepDetails key={`of ${task.id}`} {...{ task, answer, colours, isEditing }} onApply={apply} />}
          </TaskPane>
        )}
      </div>
    </div>
  );
}
