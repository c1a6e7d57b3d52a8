import type { Finding } from "../api/types";
import { plural } from "../lib/format";
import { useFirst } from "./controls";
import { Message, StateIcon } from "./display";

interface Props {
  findings: Finding[];
  first?: number;
  onSelect?: (task: string) => void;
  /** Takes over the Spark settings of a finding's fix. */
  onApply?: (finding: Finding) => void;
}

/** One finding may stand for many of its kind. */
export const tasksOf = ({ task, tasks = [] }: Finding): string[] => (task == null ? tasks : [task]);

export function Findings({ findings, first = 3, onSelect, onApply }: Props) {
  const [shown, more] = useFirst(findings, first);
  if (findings.length === 0) return null;
  return (
    <div class="findings">
      <ul aria-label="Findings">
        {shown.map((finding, index) => {
          const { severity, task, message, fix, code } = finding;
          const settings = Object.entries(fix?.spark_conf ?? {}).map(([name, value]) => `${name}=${value}`);
          return (
            <li key={index}>
              <StateIcon state={severity} />
              <div>
                <p>
                  {task != null && onSelect && (
                    <button class="chip" onClick={() => onSelect(task)}>
                      {task}
                    </button>
                  )}
                  <Message text={message} /> <small>{code}</small>
                </p>
                {fix && (
                  <p class="muted">
                    <Message text={fix.text} />
                  </p>
                )}
              </div>
              {onApply && settings.length > 0 && (
                <button title={settings.join("\n")} onClick={() => onApply(finding)}>
                  Apply
                </button>
              )}
            </li>
          );
        })}
      </ul>
      {more}
    </div>
  );
}

/** What the import said of the file that a draft came from. */
export function ImportNotes({ findings, onSelect }: Partial<Props>) {
  if (!findings?.length) return null;
  return (
    <details class="card">
      <summary>{plural(findings.length, "note")} from reading the file</summary>
      <Findings findings={findings} first={10} onSelect={onSelect} />
    </details>
  );
}
