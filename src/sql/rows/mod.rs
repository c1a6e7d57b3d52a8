//! How many rows leave each operator, and what their columns hold.

use super::Query;
use super::plan::{ColumnId, Node};
use crate::cancel::Cancel;
use crate::finding::Finding;
use crate::refusal::Refusal;
use crate::stats::Table;
use crate::units::{Bytes, Rows};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Xu et al. 2021: histograms, the sketch and independence.
    Classic,
    Sampled,
}

/// What a figure rests on, from the firmest to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    Exact,
    Sample,
    Statistics,
    Guess,
}

pub struct Estimates {
    nodes: Vec<NodeEstimate>,
    /// The statistics that were missing.
    pub findings: Vec<Finding>,
    /// The statistics of the result, for its readers.
    pub output: Table,
}

pub struct NodeEstimate {
    /// For a scan, after partitions are pruned.
    pub rows: Rows,
    /// The plain sum of the widths of the node's output columns.
    pub width: Bytes,
    pub basis: Basis,
    /// The standard deviation of the logarithm of `rows`, the errors of the inputs included.
    pub spread: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct ColumnFigures {
    pub distinct: f64,
    pub null_share: f64,
    /// The share of rows that hold the most common value but null.
    pub hottest_share: f64,
    pub width: Bytes,
}

/// A table's rows and size on disk, guessed where they are not known.
pub fn table_extent(table: &Table) -> (Rows, Bytes) {
    (table.rows.unwrap_or_default(), table.size.unwrap_or_default())
}

pub fn estimate(_query: &Query, _method: Method, _cancel: &Cancel) -> Result<Estimates, Refusal> {
    Err(Refusal::wrong("unsupported_sql", "SQL is not supported yet"))
}

impl Estimates {
    pub fn of(&self, node: &Node) -> &NodeEstimate {
        &self.nodes[node.id.0]
    }
}

impl NodeEstimate {
    pub fn bytes(&self) -> Bytes {
        self.rows * self.width
    }

    /// One of the node's output columns; for a scan, any that it reads.
    pub fn column(&self, _column: ColumnId) -> ColumnFigures {
        ColumnFigures { distinct: self.rows.0, null_share: 0.0, hottest_share: 0.0, width: self.width }
    }

    /// The distinct combinations of some of the node's output columns.
    pub fn groups(&self, _keys: &[ColumnId]) -> Rows {
        self.rows
    }
}
