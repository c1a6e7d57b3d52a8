/** A task's Kind. What a change of it takes out is set aside, and comes back with that Kind. */

import { load, store } from "../drafts/storage";
import { type Fields, readObject } from "../lib/json";
import type { Task } from "./workflow";

export const KINDS = { code: "Code with a known cost", sql: "Spark SQL", ml: "Machine learning" };

/** `cost` is among them, since a declared cost would override the new kind's estimate. */
const OWN_FIELDS = ["sql", "ml", "spark_plan", "cost"];

export const kindOf = (task: Task): string =>
  ["sql", "ml", "spark_plan"].find((field) => task[field] != null) ?? "code";

const entries = (address: string) => load(address, "aside")?.entries ?? [];

export const kindsSetAside = (address: string, task: Task): string[] =>
  entries(address)
    .filter((entry) => entry.task === task.id && entry.kind !== kindOf(task))
    .map(({ kind }) => kind);

function starter(kind: string, parent?: string): Fields {
  if (kind === "sql") return { sql: `SELECT ${parent ? `* FROM \`${parent.replaceAll("`", "``")}\`` : "1"}` };
  return kind === "ml" ? { ml: { algorithm: "logistic_regression" } } : { cost: { seconds: 1 } };
}

/** Sets the task's own fields aside, and returns the changes that make it of another `kind`. */
export function switchKind(address: string, task: Task, kind: string, parent?: string): Fields {
  const own = (from: Fields) => Object.fromEntries(OWN_FIELDS.map((field) => [field, from[field]]));
  const others = entries(address).filter((entry) => entry.task !== task.id || entry.kind !== kindOf(task));
  const earlier = others.find((entry) => entry.task === task.id && entry.kind === kind);
  const leaving = { task: task.id, kind: kindOf(task), fields: JSON.stringify(own(task)) };
  store(address, "aside", { entries: [...others, leaving] });
  return own((earlier && readObject(earlier.fields)) ?? starter(kind, parent));
}

/** Makes what is set aside follow a task's new id. */
export function renameAside(address: string, old: string, id: string): void {
  const kept = entries(address).filter(({ task }) => task !== id);
  if (kept.length === 0) return;
  store(address, "aside", { entries: kept.map((entry) => (entry.task === old ? { ...entry, task: id } : entry)) });
}
