//! Which columns a table is likely to be joined and grouped by. Nobody declares keys, so names, types and counts decide.

use super::column::ColumnSummary;
use super::limits::{KEY_CANDIDATES, KEY_SAMPLES, LONG_TEXT};
use crate::types::{DataType, Field};

/// With fewer distinct values, a key sample would hold too few keys to be representative.
const MIN_KEY_VALUES: f64 = 1000.0;

/// The columns that may be keys, as far as their names and types tell; the `established` ones first.
pub fn candidates(fields: &[Field], established: &[usize]) -> Vec<usize> {
    let mut columns: Vec<usize> = (0..fields.len()).filter(|&column| has_key_type(&fields[column])).collect();
    columns.sort_by_key(|column| (!established.contains(column), !has_key_name(&fields[*column])));
    columns.truncate(KEY_CANDIDATES);
    columns
}

/// The best keys among the `available` columns: those named like keys, then those with the most values.
pub fn choose(columns: &[ColumnSummary], available: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut keys: Vec<usize> =
        (0..columns.len()).filter(|&at| is_key_like(&columns[at], at) && available(at)).collect();
    keys.sort_by(|&a, &b| {
        let (a, b) = (&columns[a], &columns[b]);
        has_key_name(&b.field).cmp(&has_key_name(&a.field)).then(b.distinct.total_cmp(&a.distinct))
    });
    keys.truncate(KEY_SAMPLES);
    keys
}

fn is_key_like(column: &ColumnSummary, position: usize) -> bool {
    let is_text = matches!(column.field.data_type, DataType::String | DataType::Binary);
    // Text that never repeats is mostly a name, an address or a comment, unless it leads the table.
    let repeats_or_leads = column.distinct <= column.values / 2.0 || position == 0;
    let is_key_text = has_key_name(&column.field) || column.average_bytes() <= LONG_TEXT && repeats_or_leads;
    has_key_type(&column.field) && column.distinct >= MIN_KEY_VALUES && (!is_text || is_key_text)
}

fn has_key_type(field: &Field) -> bool {
    match field.data_type {
        DataType::String | DataType::Timestamp | DataType::Decimal { scale: 0, .. } => true,
        // pandas turns an integer column with nulls into doubles.
        DataType::Binary | DataType::Double => has_key_name(field),
        ref other => other.is_integer(),
    }
}

fn has_key_name(field: &Field) -> bool {
    is_key_name(&field.name)
}

pub fn is_key_name(name: &str) -> bool {
    const LAST_WORDS: [&str; 6] = ["id", "sk", "pk", "fk", "uuid", "guid"];
    let lower = name.to_lowercase();
    let last_word = lower.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    LAST_WORDS.contains(&last_word) || lower.ends_with("key") || name.ends_with("Id") || name.ends_with("ID")
}
