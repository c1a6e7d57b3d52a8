//! Bucketed tables. Spark reads one with a task for each bucket, but only where that spares a shuffle.

use super::builder::Pipeline;
use super::layout::{Keys, Partitioning};
use super::tasks::{Cap, Feed, Tasks};
use crate::cluster::Cluster;
use crate::logical::expr::{Comparison, Expr, Kind};
use crate::logical::plan::{ColumnId, Scan, WrittenBuckets, sorted};

#[derive(Clone, Debug)]
pub struct BucketedScan {
    pub count: u32,
    columns: Vec<ColumnId>,
    /// A printed plan says that a scan's buckets are used, but not by which columns: `columns` then lists all.
    are_columns_known: bool,
}

impl BucketedScan {
    /// `None` unless the scan reads all columns by which its table is bucketed.
    pub fn of(scan: &Scan) -> Option<Self> {
        let buckets = scan.table.buckets.as_ref()?;
        let is_key = |name: &str| buckets.columns.iter().any(|key| key.eq_ignore_ascii_case(name));
        let are_columns_known = !buckets.columns.is_empty();
        let keys = scan.columns_read().filter(|(_, column)| !are_columns_known || is_key(&column.name));
        let columns = sorted(keys.map(|(id, _)| id));
        (columns.len() >= buckets.columns.len()).then_some(Self { count: buckets.count, columns, are_columns_known })
    }

    /// The fraction of the buckets that the predicates leave. Spark prunes only buckets of one column.
    pub fn selectivity(&self, predicates: &[Expr]) -> f64 {
        let ([key], true) = (&self.columns[..], self.are_columns_known) else { return 1.0 };
        let values = |predicate: &Expr| match (&predicate.kind, &predicate.args[..]) {
            (_, [subject, ..]) if subject.as_column() != Some(*key) => None,
            (Kind::Compare(Comparison::Equal), [_, value]) => value.as_literal().map(|_| 1),
            (Kind::In(values), _) => Some(values.len()),
            _ => None,
        };
        predicates.iter().filter_map(values).map(|values| values as f64 / f64::from(self.count)).fold(1.0, f64::min)
    }

    /// The bucket columns, if equal `keys` lie in one bucket. A join needs `all_keys` to be bucket columns.
    fn columns_among(&self, keys: &[ColumnId], all_keys: bool) -> Option<Vec<ColumnId>> {
        let common: Vec<ColumnId> = self.columns.iter().copied().filter(|column| keys.contains(column)).collect();
        let has_all_columns = !self.are_columns_known || common.len() == self.columns.len();
        let has_all_keys = !all_keys || keys.iter().all(|key| common.contains(key));
        (!common.is_empty() && has_all_columns && has_all_keys).then_some(common)
    }
}

impl Pipeline {
    /// The buckets for which each task has rows.
    ///
    /// Shuffles and buckets use the same hash, so a task of a shuffle by the bucket columns meets only the buckets whose
    /// number agrees with its own modulo the greatest common divisor of the two counts.
    pub fn buckets_in_a_task(&self, buckets: &WrittenBuckets, cluster: &Cluster) -> f64 {
        let tasks = self.feed.tasks(cluster);
        let is_aligned = self.layout.is_partitioned_by(&buckets.columns) && tasks.cap != Cap::Merged;
        let (mut divisor, mut rest) = (buckets.count, if is_aligned { tasks.count as u32 } else { 1 });
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        f64::from(buckets.count) / f64::from(divisor.max(1))
    }

    /// The buckets that would spare a join on `keys` its shuffle.
    pub fn buckets_for_join(&self, keys: &[ColumnId]) -> Option<u32> {
        let buckets = self.layout.buckets.as_ref()?;
        buckets.columns_among(keys, true).map(|_| buckets.count)
    }

    /// Reads the scan by its buckets, if rows with equal `keys` then meet in one task.
    pub fn read_by_buckets(&mut self, keys: &[ColumnId]) {
        let Some(buckets) = &mut self.layout.buckets else { return };
        if let Some(columns) = buckets.columns_among(keys, false) {
            self.layout.partitioning = Partitioning::By(Keys::new(&columns));
            self.feed = Feed::Fixed(Tasks::even(buckets.count.into()));
            (buckets.columns, buckets.are_columns_known) = (columns, true);
        }
    }
}
