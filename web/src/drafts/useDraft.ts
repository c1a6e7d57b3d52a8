import { isOnlyInMemory, load, store, useDraftChanges } from "./storage";

export interface Draft {
  text: string;
  isEdited: boolean;
  isOnlyInMemory: boolean;
  /** Keystrokes in one `field` that follow closely are undone together. Any other change is a step of its own. */
  set: (text: string, field?: string) => void;
  revert: () => void;
  /** After a save, which Undo cannot take back. */
  forgetSteps: () => void;
  undo?: () => void;
  redo?: () => void;
}

interface History {
  text: string;
  past: string[];
  future: string[];
  typing?: { field: string; at: number };
}

const MAX_STEPS = 100;
const TYPING_PAUSE_MS = 2000;

/** By address, so that Undo still works after a visit to another view. */
const histories = new Map<string, History>();

function record(history: History, text: string, field?: string): void {
  if (text === history.text) return;
  const { typing } = history;
  const continues = typing !== undefined && typing.field === field && Date.now() - typing.at < TYPING_PAUSE_MS;
  if (!continues) history.past = [...history.past.slice(1 - MAX_STEPS), history.text];
  history.text = text;
  history.future = [];
  history.typing = field === undefined ? undefined : { field, at: Date.now() };
}

/** A text with the edits that were made to it at this address. Every tab shows the same, and can undo any change. */
export function useDraft(address: string, original: string): Draft {
  useDraftChanges();
  const stored = () => load(address, "edit")?.text ?? original;
  const text = stored();
  const history = histories.get(address) ?? { text, past: [], future: [] };
  histories.set(address, history);
  const catchUp = (text: string) => record(history, text, text === original ? undefined : "another tab");
  catchUp(text);

  const save = () => store(address, "edit", history.text === original ? undefined : { text: history.text });
  const set = (text: string, field?: string) => {
    catchUp(stored());
    record(history, text, field);
    save();
  };
  const step = (from: "past" | "future", to: "past" | "future") => () => {
    catchUp(stored());
    const next = history[from].pop();
    if (next === undefined) return;
    history[to].push(history.text);
    history.text = next;
    history.typing = undefined;
    save();
  };
  return {
    text,
    isEdited: text !== original,
    isOnlyInMemory: isOnlyInMemory(address),
    set,
    revert: () => set(original),
    forgetSteps: () => histories.delete(address),
    undo: history.past.length > 0 ? step("past", "future") : undefined,
    redo: history.future.length > 0 ? step("future", "past") : undefined,
  };
}
