import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { json } from "@codemirror/lang-json";
import { sql } from "@codemirror/lang-sql";
import { bracketMatching, HighlightStyle, indentOnInput, syntaxHighlighting } from "@codemirror/language";
import { lintGutter, lintKeymap } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { EditorState, type Extension } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";

export type Language = "json" | "sql";

/** In the page's own variables, so that one theme serves light and dark. */
const theme = EditorView.theme({
  "&": { height: "100%", maxHeight: "inherit", fontSize: "12px", color: "var(--text)" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6" },
  ".cm-content": { padding: "8px 0", caretColor: "var(--text)" },
  ".cm-line": { padding: "0 8px 0 calc(8px + var(--indent, 0ch))", textIndent: "calc(-1 * var(--indent, 0ch))" },
  ".cm-gutters": { background: "var(--surface)", color: "var(--muted)", border: "none" },
  ".cm-tooltip, .cm-panels": { background: "var(--surface)", color: "var(--text)", borderColor: "var(--line)" },
  ".cm-button, .cm-textfield": { background: "var(--surface)", border: "1px solid var(--line-strong)" },
  ".cm-searchMatch, &.cm-focused .cm-matchingBracket": { background: "var(--accent-soft)" },
  // CodeMirror's own marks are `data:` images, which the Content-Security-Policy forbids.
  ".cm-lintRange-error": {
    background: "var(--bad-soft)",
    textDecoration: "underline wavy var(--bad)",
    textUnderlineOffset: "3px",
  },
  ".cm-lint-marker-error": { content: "normal", background: "var(--bad)", borderRadius: "50%", scale: "0.7" },
});

const highlights = HighlightStyle.define([
  { tag: [tags.keyword, tags.propertyName, tags.typeName], color: "var(--accent)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--warn)" },
  { tag: tags.comment, color: "var(--muted)" },
]);

const DEEPEST_INDENT = 24;

/** A line that is wrapped goes on below its own indentation. */
const hangingIndent = EditorView.decorations.of(({ viewport, state }) => {
  const lines = [];
  for (let at = viewport.from; at <= viewport.to;) {
    const { from, to, text } = state.doc.lineAt(at);
    const indent = Math.min(text.search(/\S|$/), DEEPEST_INDENT) + 2;
    lines.push(Decoration.line({ attributes: { style: `--indent: ${indent}ch` } }).range(from));
    at = to + 1;
  }
  return Decoration.set(lines);
});

/** Left to itself, Chromium carries the colour of the replaced text over in an inline style, which is forbidden. */
const typingOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== "insertText" || data === null || view.state.selection.main.empty || view.state.readOnly)
      return false;
    view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    return true;
  },
});

/** Tab is left to the browser, so that the keyboard can leave the editor. */
export function setup(language: Language, label: string, readOnly: boolean): Extension {
  return [
    language === "json" ? [json(), lineNumbers(), lintGutter(), hangingIndent] : sql(),
    [history(), indentOnInput(), bracketMatching(), EditorView.lineWrapping, typingOverSelection],
    keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap, ...lintKeymap]),
    EditorState.readOnly.of(readOnly),
    EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
    theme,
    syntaxHighlighting(highlights),
  ];
}
