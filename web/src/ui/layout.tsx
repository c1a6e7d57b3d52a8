import { ChevronRight, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { href } from "../lib/route";
import { IconButton } from "./controls";

interface HeadingProps {
  title: string;
  /** The section that the view lies in. */
  section?: string;
  status?: ComponentChildren;
  children?: ComponentChildren;
}

export function Heading({ title, section, status, children }: HeadingProps) {
  useEffect(() => {
    document.title = `${title} · dagcast`;
  }, [title]);
  return (
    <div class="heading">
      {section && (
        <a class="crumb" href={href([section.toLowerCase()])}>
          {section}
          <ChevronRight size={14} />
        </a>
      )}
      <h1>{title}</h1>
      {status}
      <div class="actions">{children}</div>
    </div>
  );
}

interface CardProps {
  title: string;
  note?: ComponentChildren;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, note, tools, children }: CardProps) {
  return (
    <section class="card" aria-label={title}>
      <div class="card-head">
        <h2>{title}</h2>
        {note && <span class="muted">{note}</span>}
        {tools && <div class="actions">{tools}</div>}
      </div>
      {children}
    </section>
  );
}

/** The details of the selected task, beside the view. */
export function TaskPane(props: { task: string; onClose: () => void; children: ComponentChildren }) {
  return (
    <aside
      class="pane task-pane"
      aria-label="Task"
      onKeyDown={(event) => event.key === "Escape" && !event.defaultPrevented && props.onClose()}
    >
      <div class="pane-head">
        <h2>{props.task}</h2>
        <IconButton icon={X} label="Close the task" onClick={props.onClose} />
      </div>
      <div class="pane-body stack">{props.children}</div>
    </aside>
  );
}
