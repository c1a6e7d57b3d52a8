import type { EditorView } from "@codemirror/view";
import { Download, Pencil } from "lucide-preact";
import { useMemo, useRef } from "preact/hooks";
import type { Problem } from "../api/types";
import type { Draft } from "../drafts/useDraft";
import { DraftButtons } from "../drafts/views";
import { here, setQuery } from "../lib/route";
import { IconButton } from "../ui/controls";
import { ProblemNote } from "../ui/states";
import { CodeEditor, withPlainBreaks } from "./CodeEditor";
import { locateInJson } from "./locate";

interface Props {
  title: string;
  fileName: string;
  draft: Draft;
  /** The server's refusal of this very text. */
  problem?: Problem | null;
}

/** A request as JSON, with its fault marked. */
export function TextPane({ title, fileName, draft, problem }: Props) {
  const { text } = draft;
  const onChange = (text: string) => draft.set(text, "text");
  const view = useRef<EditorView>(null);
  const error = useMemo(() => {
    const range = problem && locateInJson(withPlainBreaks(text), problem);
    return range ? { from: range.from, to: range.to, message: problem.detail } : undefined;
  }, [text, problem]);
  const show = () => {
    view.current?.dispatch({ selection: { anchor: error?.from ?? 0, head: error?.to }, scrollIntoView: true });
    view.current?.focus();
  };
  const download = () => {
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    Object.assign(document.createElement("a"), { href, download: fileName }).click();
    URL.revokeObjectURL(href);
  };
  return (
    <section class="pane text-pane" aria-label={title}>
      <div class="pane-head">
        <h2>{title}</h2>
        <IconButton icon={Download} label="Download" onClick={download} />
      </div>
      <CodeEditor label={`${title} as JSON`} language="json" {...{ value: text, onChange, error }} viewRef={view} />
      <ProblemNote problem={problem}>{error && <button onClick={show}>Show</button>}</ProblemNote>
    </section>
  );
}

export function EditButtons({ isEditing, draft }: { isEditing: boolean; draft: Draft }) {
  return (
    <>
      <DraftButtons draft={draft} />
      <button aria-pressed={isEditing} onClick={() => setQuery({ edit: isEditing ? undefined : "1" })}>
        <Pencil size={15} />
        Edit
      </button>
    </>
  );
}

/** The refusal of a text whose pane is closed. */
export function RefusedText({ problem, retry }: { problem?: Problem; retry: () => void }) {
  return (
    <ProblemNote problem={problem} retry={retry}>
      <a class="button" href={here({ edit: "1" })}>
        Open the text
      </a>
    </ProblemNote>
  );
}
