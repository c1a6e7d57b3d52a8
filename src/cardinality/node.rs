//! The estimate for one operator.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::statistics::{Distribution, distinct_after_filter};
use crate::logical::plan::{ColumnId, Node, NodeId, Op};
use crate::stats::{Column, Value, ValueCount};
use crate::units::{Bytes, Rows};

/// The sigma that one operator adds to the logarithm of its rows, if it rests on column statistics or on a guess.
pub const STATISTICS_SIGMA: f64 = 0.5;
pub const GUESS_SIGMA: f64 = 1.2;

/// Products of many joins would overflow even a float.
const MAX_ROWS: f64 = 1e24;

/// Where rows come from: exact counts, a sample, column statistics, or a guess for want of them.
// Ordered from the firmest to the weakest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    #[default]
    Exact,
    Sample,
    Statistics,
    Guess,
}

#[derive(Clone, Default)]
pub struct NodeEstimate {
    /// The output rows. For a scan, these are the rows after partition pruning.
    pub rows: Rows,
    /// The plain sum of the widths of the node's output columns.
    pub width: Bytes,
    pub basis: Basis,
    /// The standard deviation of the logarithm of `rows`, the errors of the inputs included.
    pub sigma: f64,
    pub(super) columns: BTreeMap<ColumnId, Distribution>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ColumnFigures {
    pub distinct: f64,
    /// Set if no statistic gives `distinct`.
    pub is_guessed: bool,
    pub null_fraction: f64,
    /// The fraction of rows that hold the most common value other than null.
    pub top_frequency: f64,
    pub width: Bytes,
}

impl ColumnFigures {
    /// The top frequency with null included, which is a key like any other to a shuffle or a group.
    pub fn top_frequency_with_null(self) -> f64 {
        self.top_frequency.max(self.null_fraction)
    }
}

impl NodeEstimate {
    pub fn bytes(&self) -> Bytes {
        self.rows * self.width
    }

    /// The statistics of one of the node's output columns or, for a scan, of any column that it reads.
    pub fn column(&self, column: ColumnId) -> ColumnFigures {
        self.get(column).map_or_else(ColumnFigures::default, |values| ColumnFigures {
            distinct: values.distinct,
            is_guessed: values.is_domain_guessed,
            null_fraction: values.null_fraction,
            top_frequency: values.top_frequency(),
            width: values.width,
        })
    }

    /// The distinct combinations of some of the node's output columns, if they are independent.
    ///
    /// Columns of one table cannot have more combinations than it has rows left, and a table that was looked up by
    /// its key adds none to those of the rows that looked it up.
    pub fn groups(&self, keys: &[ColumnId]) -> Rows {
        let mut by_table: BTreeMap<NodeId, Vec<&Distribution>> = BTreeMap::new();
        for values in keys.iter().filter_map(|key| self.get(*key)) {
            by_table.entry(values.lineage.table).or_default().push(values);
        }
        let combinations = |columns: &[&Distribution]| {
            let lineage = &columns[0].lineage;
            let with_null = |values: &Distribution, count: f64| count + (values.null_fraction * self.rows.0).min(1.0);
            let present = columns.iter().map(|values| with_null(values, values.distinct));
            let possible =
                columns.iter().map(|values| with_null(values, values.domain)).product::<f64>().min(lineage.rows);
            let left = distinct_after_filter(possible, lineage.rows, lineage.surviving / lineage.rows.max(1.0));
            left.min(present.clone().product()).max(present.fold(0.0, f64::max))
        };
        let counts: BTreeMap<NodeId, f64> =
            by_table.iter().map(|(table, columns)| (*table, combinations(columns))).collect();
        let is_row_key = |table: &NodeId| {
            by_table.get(table).is_some_and(|columns| counts[table] > 0.9 * columns[0].lineage.surviving)
        };
        let free =
            by_table.iter().filter(|(_, columns)| !columns[0].lineage.referenced_by.as_ref().is_some_and(is_row_key));
        let possible = free.map(|(table, _)| counts[table]).product::<f64>().min(MAX_ROWS);
        // Cardenas, 1975: how many of so many possible groups are hit by so many rows.
        let hit = -possible * (-self.rows.0 / possible.max(1.0)).exp_m1();
        Rows(counts.into_values().fold(hit, f64::max).max(1.0).min(self.rows.0))
    }

    /// Whether the result is known to be empty, not just estimated so.
    pub(super) fn is_empty(&self) -> bool {
        self.rows == Rows::ZERO && self.basis == Basis::Exact
    }

    pub(super) fn get(&self, column: ColumnId) -> Option<&Distribution> {
        self.columns.get(&column)
    }

    /// Applies a filter that is independent of all columns.
    pub(super) fn apply_selectivity(&mut self, selectivity: f64) {
        self.columns.values_mut().for_each(|values| values.apply_selectivity(self.rows.0, selectivity));
        self.rows = self.rows * selectivity;
    }

    /// Adds the error of one more estimation step.
    pub(super) fn add_error(&mut self, basis: Basis, sigma: f64) {
        self.basis = self.basis.max(basis);
        self.sigma = self.sigma.hypot(sigma);
    }

    pub(super) fn make_exact(&mut self) {
        (self.basis, self.sigma) = (Basis::Exact, 0.0);
    }

    /// Drops the columns that `node` does not output, and makes the column statistics agree with the rows.
    pub(super) fn keep(&mut self, node: &Node) {
        // Only what is known to be empty may be empty: an estimate of no rows would hide all the work above it.
        let fewest = if self.basis == Basis::Exact { 0.0 } else { 1.0 };
        self.rows = self.rows.max(Rows(fewest)).min(Rows(MAX_ROWS));
        if !matches!(node.op, Op::Scan(_)) {
            self.columns.retain(|column, _| node.has(*column));
        }
        self.columns.values_mut().for_each(|values| values.clamp_to_rows(self.rows.0));
        self.width = node.output.iter().filter_map(|column| Some(self.get(*column)?.width)).sum();
    }
}

/// Leaves of each column's values only the count of the most common one, which [`NodeEstimate::column`] reads.
pub(super) fn drop_distributions(nodes: &mut [NodeEstimate]) {
    // Operators share their columns' statistics. The originals are kept until the end, so that no address is reused.
    let mut replaced: BTreeMap<(*const Column, bool), [Arc<Column>; 2]> = BTreeMap::new();
    let all = nodes.iter_mut().flat_map(|node| node.columns.values_mut());
    for values in all.filter(|values| values.stats.has_distribution()) {
        let key = (Arc::as_ptr(&values.stats), values.counts().is_some());
        let [_, bare] = replaced.entry(key).or_insert_with(|| {
            let top = values.common().iter().map(|count| count.rows).reduce(Rows::max);
            let most_common = Vec::from_iter(top.map(|rows| ValueCount { value: Value::Null, rows }));
            [Arc::clone(&values.stats), Arc::new(Column { most_common, ..values.empty_stats() })]
        });
        values.stats = Arc::clone(bare);
    }
}
