/** Texts that are not on the server: opened files, and edits. They last as long as the tab, through reloads. */

import { useState } from "preact/hooks";
import type { Finding } from "../api/types";

export interface Opened {
  text: string;
  /** What the import had to say. */
  findings?: Finding[];
}

/** What the browser's storage has no room for. */
const overflow = new Map<string, string>();

addEventListener("beforeunload", (event) => {
  if (overflow.size > 0) event.preventDefault();
});

const load = (key: string) => overflow.get(key) ?? sessionStorage.getItem(key) ?? undefined;

function store(key: string, text: string | undefined) {
  overflow.delete(key);
  sessionStorage.removeItem(key);
  if (text === undefined) return;
  try {
    sessionStorage.setItem(key, text);
  } catch {
    overflow.set(key, text);
  }
}

/** Returns the id for its address. */
export function openDraft(opened: Opened): string {
  const id = Date.now().toString(36);
  store(`dagcast.draft.${id}`, JSON.stringify(opened));
  return id;
}

export function draft(id: string): Opened | undefined {
  const stored = load(`dagcast.draft.${id}`);
  return stored === undefined ? undefined : (JSON.parse(stored) as Opened);
}

/** A text, with the edits that were made to it at this address. */
export function useEdited(address: string, original: string): [string, (text: string) => void] {
  const key = `dagcast.edit.${address}`;
  const [text, setText] = useState(() => load(key) ?? original);
  const edit = (text: string) => {
    store(key, text === original ? undefined : text);
    setText(text);
  };
  return [text, edit];
}
