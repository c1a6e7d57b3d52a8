//! Which table's rows a column describes, and which tables reference which.
//!
//! Joins on unique keys arrange a query's tables as a snowflake: `lineitem → orders → customer`. A row determines its
//! row in every table that it references. So a filter on `orders` keeps or drops whole orders, and grouping by columns
//! of `orders` and `customer` gives at most as many groups as there are orders, however many line items each has.

use std::collections::{BTreeMap, BTreeSet};

use crate::logical::plan::NodeId;

/// A longer chain of references is cut, so that the work per operator stays bounded.
const MAX_DEPTH: usize = 12;

/// A table in the snowflake: the rows of a scan or other operator, or the header rows embedded in a scanned table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableId {
    node: NodeId,
    is_header: bool,
}

/// The table whose rows determine a column's value.
#[derive(Clone, Copy)]
pub struct Lineage {
    pub table: TableId,
    pub rows: f64,
    /// How many of the table's rows are still represented.
    pub surviving: f64,
    /// The operator that produced the column. It differs from `table` for a foreign key that was joined.
    pub producer: NodeId,
    pub producer_rows: f64,
}

impl Lineage {
    pub fn new(node: NodeId, rows: f64) -> Self {
        Self { table: TableId { node, is_header: false }, rows, surviving: rows, producer: node, producer_rows: rows }
    }

    /// The lineage of this table's header columns, which have `rows` distinct combinations.
    pub fn header(self, rows: f64) -> Self {
        Self { table: TableId { is_header: true, ..self.table }, rows, surviving: rows, ..self }
    }
}

/// The table that references each referenced table.
#[derive(Clone, Default)]
pub struct References(BTreeMap<TableId, Lineage>);

impl References {
    /// Records that each row of `referrer` has one row of `table`. A table keeps its first referrer.
    pub fn add(&mut self, table: TableId, referrer: Lineage) {
        if self.chain(referrer).all(|ancestor| ancestor.table != table) {
            self.0.entry(table).or_insert(referrer);
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    pub fn is_referenced(&self, table: TableId) -> bool {
        self.0.contains_key(&table)
    }

    /// A table, its referrer, that table's referrer, and so on.
    pub fn chain(&self, lineage: Lineage) -> impl Iterator<Item = Lineage> {
        std::iter::successors(Some(lineage), |lineage| self.0.get(&lineage.table).copied()).take(MAX_DEPTH)
    }

    /// The nearest table whose rows determine those of both `a` and `b`.
    pub fn common(&self, a: Lineage, b: Lineage) -> Option<Lineage> {
        self.chain(a).find(|ancestor| self.chain(b).any(|other| other.table == ancestor.table))
    }

    pub fn referrers_mut(&mut self) -> impl Iterator<Item = &mut Lineage> {
        self.0.values_mut()
    }

    /// Forgets the references that do not lead from one of `lineages`.
    pub fn retain_from(&mut self, lineages: impl Iterator<Item = Lineage>) {
        if !self.0.is_empty() {
            let used: BTreeSet<TableId> = lineages.flat_map(|it| self.chain(it)).map(|it| it.table).collect();
            self.0.retain(|table, _| used.contains(table));
        }
    }
}
