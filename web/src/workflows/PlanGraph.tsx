import { Plus } from "lucide-preact";
import { useMemo } from "preact/hooks";
import type { Finding, Step } from "../api/types";
import { Graph, type GraphEdits, type GraphNode } from "../graph/Graph";
import { TaskFinder } from "../graph/TaskFinder";
import { bytes, plural, seconds } from "../lib/format";
import { NEUTRAL } from "../lib/palette";
import { selectTask } from "../lib/route";
import { Legend, StateIcon } from "../ui/display";
import { tasksOf } from "../ui/Findings";
import { Card } from "../ui/layout";
import type { Bench } from "./useBench";
import { addTask, link, renameTask, type Task, unlink, unusedId, type Workflow } from "./workflow";

interface Props {
  bench: Bench;
  workflow: Workflow;
  selected?: string;
  isEditing: boolean;
}

function detail(task: Task, step?: Step): string {
  if (!step) return "not planned";
  if (task.view === true) return `${step.platform} · view`;
  if (step.seconds === null) return `${step.platform} · no estimate`;
  return `${step.platform} · ${seconds(step.seconds)} · ${bytes(step.output_bytes)}`;
}

export function PlanGraph({ bench: { answer, problem, edges, colours, edit }, workflow, selected, isEditing }: Props) {
  const nodes = useMemo(() => {
    const steps = new Map(answer?.plan.steps.map((step, index) => [step.task, { step, rank: index + 1 }]));
    // They come gravest first, and a map keeps the last.
    const gravest = new Map(
      answer?.findings
        .toReversed()
        .flatMap((finding) => tasksOf(finding).map((task) => [task, finding.severity] as const)),
    );
    const faulty = new Set(problem?.tasks);
    return workflow.tasks.map((task): GraphNode => {
      const { step, rank } = steps.get(task.id) ?? {};
      const severity: Finding["severity"] | undefined = faulty.has(task.id) ? "error" : gravest.get(task.id);
      return {
        id: task.id,
        rank,
        colour: (step && colours.get(step.platform)) ?? NEUTRAL,
        detail: detail(task, step),
        icons: severity && severity !== "info" && <StateIcon state={severity} size={14} />,
        look: faulty.has(task.id) ? "faulty" : undefined,
      };
    });
  }, [workflow, answer, problem, colours]);

  const edits: GraphEdits | undefined =
    isEditing && edit
      ? {
          link: (from, to) => edit(link(from, to)),
          unlink: (from, to) => edit(unlink(from, to)),
          remove: (id) => edit(renameTask(id)),
        }
      : undefined;
  const add = () => {
    const id = unusedId(workflow);
    edit?.(addTask(id));
    selectTask(id);
  };
  return (
    <Card
      title="Graph"
      note={edits ? "Drag from a task's dot to the task that reads it" : plural(nodes.length, "task")}
      tools={
        <>
          {!edits && <Legend colours={colours} />}
          <TaskFinder ids={nodes.map(({ id }) => id)} onSelect={selectTask} />
          {edits && (
            <button onClick={add}>
              <Plus size={15} />
              Add task
            </button>
          )}
        </>
      }
    >
      <Graph label="Tasks" {...{ nodes, edges, selected, edits }} onSelect={selectTask} />
    </Card>
  );
}
