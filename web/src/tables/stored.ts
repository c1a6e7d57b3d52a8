import type { Table } from "../api/types";
import { moment, plural } from "../lib/format";

/** Enough for a user to tell which of two sets of statistics is the richer. */
export function describe({ rows, columns }: Table): string {
  const measured = (columns ?? []).filter(({ distinct }) => distinct != null).length;
  const size = rows == null ? "no row count" : plural(rows, "row");
  return `${size}, with distinct counts for ${measured} of ${plural(columns?.length ?? 0, "column")}`;
}

export const describeStored = (table: Table): string => `${describe(table)}, from ${moment(table.updated_at)}`;
