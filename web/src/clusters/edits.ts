/** A user's edits to a cluster's form, merged with what others have saved meanwhile. */

import type { Cluster } from "../api/types";
import { exactBytes, plain } from "../lib/format";
import { type Fields, typed } from "../lib/json";

export type FieldName = keyof Cluster;

/** A field's text, as the user found it and as they left it. */
export interface FieldEdit {
  from: string;
  to: string;
}
export type Edits = Partial<Record<FieldName, FieldEdit>>;

/** A field, or one of Spark's settings, that both sides changed in different ways. */
export interface Conflict {
  name: string;
  mine?: string;
  theirs?: string;
}

type Values = Map<string, string>;

const settingsText = (settings: Iterable<[string, unknown]>) =>
  [...settings].map(([name, value]) => `${name}=${plain(value)}`).join("\n");

export function shown(cluster: Cluster, field: FieldName): string {
  if (field === "spark_conf") return settingsText(Object.entries(cluster.spark_conf ?? {}));
  const value = cluster[field];
  return typeof value === "number" && field.includes("bytes") ? exactBytes(value) : plain(value);
}

/** The parts of a field that are merged one by one: each of Spark's settings, or else the whole text. */
function values(field: FieldName, text: string): Values {
  if (field !== "spark_conf") return new Map([[field, text]]);
  // As in spark-defaults.conf, a space will do for the equals sign.
  const settings = text.matchAll(/^[ \t]*([^\s=#]+)[ \t]*=?[ \t]*(.*)$/gm);
  return new Map([...settings].map(([, name = "", value = ""]) => [name, value.trim()]));
}

/** A three-way merge of an edit with the cluster as it is stored now. In a conflict, `winner` is taken. */
export function merge(cluster: Cluster, field: FieldName, edit?: FieldEdit, winner: "mine" | "theirs" = "mine") {
  const stored = shown(cluster, field);
  const conflicts: Conflict[] = [];
  if (!edit || edit.from === stored) return { text: edit?.to ?? stored, conflicts };

  const [base, ours, merged] = [values(field, edit.from), values(field, edit.to), values(field, stored)];
  for (const name of new Set([...base.keys(), ...ours.keys()])) {
    const [before, mine, theirs] = [base.get(name), ours.get(name), merged.get(name)];
    if (mine === before || mine === theirs) continue;
    if (theirs !== before) conflicts.push({ name, mine, theirs });
    if (theirs !== before && winner === "theirs") continue;
    if (mine === undefined) merged.delete(name);
    else merged.set(name, mine);
  }
  return { text: field === "spark_conf" ? settingsText(merged) : (merged.get(field) ?? ""), conflicts };
}

/** With the text that the user has given a field while seeing this `cluster`. */
export function withText(edits: Edits, cluster: Cluster, field: FieldName, to: string): Edits {
  const from = shown(cluster, field);
  return { ...edits, [field]: from === to ? undefined : { from, to } };
}

function read(field: FieldName, text: string): unknown {
  // As a number, 3.10 would be 3.1.
  if (field === "spark_version") return text || undefined;
  return field === "spark_conf" ? Object.fromEntries(values(field, text)) : typed(text);
}

export const editedFields = (edits: Edits) => Object.keys(edits) as FieldName[];

/** The body of the PUT. */
export function applied(cluster: Cluster, edits: Edits): Fields {
  const change = (field: FieldName) => [field, read(field, merge(cluster, field, edits[field]).text)] as const;
  return { ...cluster, ...Object.fromEntries(editedFields(edits).map(change)) };
}
