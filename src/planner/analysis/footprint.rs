//! Roughly what a task's output takes in this process's memory. Unlike `Table::memory_bytes`, it reads no values.

use crate::frontend::Query;
use crate::stats::{Column, SampleColumn, Table, ValueCount};
use crate::types::Value;

/// An operator of a view, with its part of the syntax tree.
const OPERATOR_BYTES: usize = 8 << 10;
/// Longer values are rare in a sample, whatever width a column declares.
const MAX_VALUE_BYTES: f64 = 65_536.0;

/// Without its samples' dictionaries.
pub fn of_table(table: &Table) -> usize {
    let values = |it: &Column| it.most_common.len() + it.histogram.len() + it.exact_counts.as_ref().map_or(0, Vec::len);
    let columns = table.columns.iter().map(|it| size_of::<Column>() + values(it) * size_of::<ValueCount>());
    columns.chain(sampled_columns(table).map(|(sampled, _)| size_of_val(&*sampled.codes))).sum()
}

/// The dictionaries of its samples, which it often shares with other tables.
pub fn of_dictionaries(table: &Table) -> usize {
    sampled_columns(table).map(|(sampled, column)| of_dictionary(&sampled.dictionary, column)).sum()
}

pub fn of_dictionary(dictionary: &[Value], column: &Column) -> usize {
    let on_heap = if column.data_type.varies_in_width() { column.width().0.min(MAX_VALUE_BYTES) } else { 0.0 };
    dictionary.len() * (size_of::<Value>() + on_heap as usize)
}

pub fn of_view(view: Option<&Query>) -> usize {
    view.map_or(0, |query| query.plan.node_count * OPERATOR_BYTES)
}

fn sampled_columns(table: &Table) -> impl Iterator<Item = (&SampleColumn, &Column)> {
    let samples = table.samples.iter().flat_map(|all| all.by_key.iter().map(|it| &it.sample).chain([&all.uniform]));
    let columns = samples.flat_map(|sample| sample.columns.iter().zip(&table.columns));
    columns.filter_map(|(sampled, column)| Some((sampled.as_ref()?, &**column)))
}
