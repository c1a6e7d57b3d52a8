//! What a task makes, once its declared figures and its runs have corrected the model.

use super::task_runs::Runs;
use crate::cardinality;
use crate::stats::Table;
use crate::units::{Bytes, Rows};
use crate::workflow::{Task, Work};

/// The statistics and the size of a task's result: the model's, changed by its `output`, its runs and its `cost`.
pub fn result(task: &Task, mut table: Table, mut bytes: Option<Bytes>, runs: &Runs) -> (Table, Option<Bytes>) {
    if let Some(declared) = task.output.as_deref() {
        let rows = declared.rows.or(table.rows);
        let columns = if declared.columns.is_empty() { resized(table, rows).columns } else { declared.columns.clone() };
        table = Table { rows, columns, ..declared.clone() };
        bytes = size_in_memory(&table).or(bytes);
    }
    if let Some(rows) = runs.rows() {
        let growth = table.rows.filter(|before| before.0 > 0.0).map(|before| rows / before);
        table = resized(table, Some(rows));
        bytes = bytes.zip(growth).map(|(bytes, growth)| bytes * growth).or_else(|| size_in_memory(&table));
    }
    let bytes = task.cost.output.or(runs.output()).or(bytes);
    if matches!(task.work, Work::Opaque) && table.size.is_none() {
        table.size = bytes.and_then(|bytes| size_that_implies(bytes, &table));
    }
    (table, bytes)
}

/// A table's `size` from which its readers infer `bytes` in memory, where its rows or its columns are unknown.
fn size_that_implies(bytes: Bytes, table: &Table) -> Option<Bytes> {
    match table.rows {
        Some(_) => table.columns.is_empty().then_some(bytes),
        None => {
            let rows = Rows(bytes / cardinality::row_width(table).max(Bytes(1.0)));
            Some(cardinality::table_extent(&Table { rows: Some(rows), ..table.clone() }).1)
        }
    }
}

fn resized(table: Table, rows: Option<Rows>) -> Table {
    rows.filter(|rows| table.rows != Some(*rows)).map(|rows| table.resized(rows)).unwrap_or(table)
}

/// From rows and widths where both are known, else the size on disk.
pub fn size_in_memory(table: &Table) -> Option<Bytes> {
    let width = (!table.columns.is_empty()).then(|| table.columns.iter().map(|column| column.width()).sum::<Bytes>());
    table.rows.zip(width).map(|(rows, width)| rows * width).or(table.size)
}
