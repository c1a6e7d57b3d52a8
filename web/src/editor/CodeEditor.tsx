import { setDiagnostics } from "@codemirror/lint";
import { Annotation, type ChangeSpec } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Range } from "./locate";
import { type Language, setup } from "./setup";

interface Props {
  label: string;
  language: Language;
  value: string;
  /** Without it, the text is read-only. */
  onChange?: (text: string) => void;
  error?: Range & { message: string };
  viewRef?: RefObject<EditorView | null>;
}

const fromOutside = Annotation.define<true>();

/** CodeMirror counts a line break as one character, so offsets must be taken from the text as it holds it. */
export const withPlainBreaks = (text: string): string => text.replace(/\r\n?/g, "\n");

export function CodeEditor({ label, language, value, onChange, error, viewRef }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const ownRef = useRef<EditorView>(null);
  const view = viewRef ?? ownRef;
  const latest = useRef({ value, onChange });
  latest.current = { value, onChange };
  const readOnly = !onChange;

  useLayoutEffect(() => {
    if (!host.current) return;
    // In a shadow root CodeMirror builds its styles through the CSS object model, which the Content-Security-Policy
    // allows. In the document it would add an inline sheet.
    const root = host.current.shadowRoot ?? host.current.attachShadow({ mode: "open" });
    const report = EditorView.updateListener.of(({ docChanged, transactions, state }) => {
      const isTyped = docChanged && !transactions.some((change) => change.annotation(fromOutside));
      if (isTyped) latest.current.onChange?.(state.doc.toString());
    });
    const extensions = [setup(language, label, readOnly), report];
    const editor = (view.current = new EditorView({ doc: latest.current.value, extensions, root, parent: root }));
    return () => editor.destroy();
  }, [view, label, language, readOnly]);

  useLayoutEffect(() => {
    const [shown, text] = [view.current?.state.doc.toString() ?? "", withPlainBreaks(value)];
    if (shown !== text) view.current?.dispatch({ changes: difference(shown, text), annotations: fromOutside.of(true) });
  }, [view, value]);

  const { from, to, message } = error ?? {};
  useLayoutEffect(() => {
    const editor = view.current;
    const isMarked = from !== undefined && to !== undefined && message !== undefined;
    editor?.dispatch(setDiagnostics(editor.state, isMarked ? [{ from, to, message, severity: "error" }] : []));
  }, [view, from, to, message]);

  return <div ref={host} class={`code-editor ${language}`} />;
}

/** Only what differs is replaced, so that the cursor and the scroll position stay. */
function difference(old: string, text: string): ChangeSpec {
  const shorter = Math.min(old.length, text.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === text[head]) head++;
  while (tail < shorter - head && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  return { from: head, to: old.length - tail, insert: text.slice(head, text.length - tail) };
}
