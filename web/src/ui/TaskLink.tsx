import { selectTask } from "../lib/route";

export function TaskLink({ task }: { task: string }) {
  return (
    <button class="link" onClick={() => selectTask(task)}>
      {task}
    </button>
  );
}
