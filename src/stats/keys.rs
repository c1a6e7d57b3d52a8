//! The keys and the sort order that a user declares for a table. Nothing checks that the data keeps to them.

use std::sync::Arc;

use super::{Table, TableName};
use crate::types::refusal::Refusal;
use crate::types::units::Bytes;

/// A table may declare this many keys of each kind, with this many columns each.
const MAX_KEYS: usize = 256;
/// The default size of a Parquet row group.
const BLOCK_SIZE: Bytes = Bytes(134_217_728.0);

#[derive(Clone, Debug, Default)]
pub struct Keys {
    /// Sets of columns in which no two rows have the same values.
    pub unique: Vec<Vec<String>>,
    pub foreign: Vec<ForeignKey>,
    /// The columns by which the files' rows are sorted, the most significant first.
    pub sorted_by: Vec<String>,
}

/// Columns whose values, unless null, name exactly one row of another table.
#[derive(Clone, Debug)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    pub table: TableName,
    /// The columns of `table` that they equal, in the same order.
    pub table_columns: Vec<String>,
}

impl Table {
    /// Gives the first sort column the narrow row groups of a sorted column, unless footers showed the real ones.
    pub fn with_sorted_blocks(mut self) -> Self {
        let Some(name) = self.keys.sorted_by.first().filter(|_| !self.is_text()) else { return self };
        let blocks = self.size.map_or(1.0, |size| size / BLOCK_SIZE).max(self.files.unwrap_or(1) as f64).max(1.0);
        // Each partition is sorted on its own.
        let partitions = self
            .columns
            .iter()
            .filter(|column| self.partitioned_by.iter().any(|it| it.eq_ignore_ascii_case(&column.name)));
        let partitions: f64 = partitions.map(|column| column.distinct.map_or(blocks, |distinct| distinct.0)).product();
        if let Some(column) = self.columns.iter_mut().find(|column| column.name.eq_ignore_ascii_case(name)) {
            Arc::make_mut(column).block_span.get_or_insert((partitions / blocks).min(1.0));
        }
        self
    }

    pub(super) fn check_keys(&self) -> Result<(), Refusal> {
        let Keys { unique, foreign, sorted_by } = &self.keys;
        for (field, count) in [("unique_keys", unique.len()), ("foreign_keys", foreign.len())] {
            if count > MAX_KEYS {
                let message = format!("there are {count} keys, and at most {MAX_KEYS} are allowed");
                return Err(Refusal::wrong("invalid_value", message).within(field));
            }
        }
        for (index, key) in unique.iter().enumerate() {
            self.check_key(key).map_err(|refusal| refusal.within(index).within("unique_keys"))?;
        }
        for (index, key) in foreign.iter().enumerate() {
            let within = |refusal: Refusal| refusal.within(index).within("foreign_keys");
            self.check_key(&key.columns).map_err(|refusal| within(refusal.within("columns")))?;
            if key.table_columns.len() != key.columns.len() {
                let message = "`table_columns` must name as many columns as `columns`";
                return Err(within(Refusal::wrong("invalid_value", message).within("table_columns")));
            }
        }
        if sorted_by.is_empty() { Ok(()) } else { self.check_key(sorted_by).map_err(|it| it.within("sorted_by")) }
    }

    fn check_key(&self, key: &[String]) -> Result<(), Refusal> {
        if !(1..=MAX_KEYS).contains(&key.len()) {
            return Err(Refusal::wrong("invalid_value", format!("a key needs 1 to {MAX_KEYS} columns")));
        }
        let names = || self.columns.iter().map(|column| &column.name);
        let is_unknown = |name: &String| !self.columns.is_empty() && !names().any(|it| it.eq_ignore_ascii_case(name));
        let Some(index) = key.iter().position(is_unknown) else { return Ok(()) };
        let refusal = Refusal::wrong("unknown_column", format!("`{}` is not among the columns", key[index]));
        Err(refusal.suggesting(&key[index], names()).within(index))
    }
}
