//! An operator's output partitioning and ordering, which can spare an exchange or a sort.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::buckets::BucketedScan;
use crate::logical::plan::{ColumnId, JoinKey};

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub partitioning: Partitioning,
    /// The order within each task.
    pub order: Keys,
    /// Columns whose equal values lie together in the files, though Spark does not know it.
    pub clustered: Vec<ColumnId>,
    /// Columns that are a function of a key of which each task sees only some values, such as the week in a table that
    /// is partitioned by day. Each has the number of that key's values.
    pub task_local: BTreeMap<ColumnId, f64>,
    /// Set while the rows are still in the tasks of a bucketed table's scan.
    pub buckets: Option<BucketedScan>,
}

#[derive(Clone, Debug, Default)]
pub enum Partitioning {
    #[default]
    Unknown,
    Single,
    /// Rows with equal keys are in one task, by hash or by range.
    By(Keys),
}

/// A list of keys, each with the columns that joins have made equal to it.
#[derive(Clone, Debug, Default)]
pub struct Keys(Vec<Vec<ColumnId>>);

impl Keys {
    pub fn new(columns: &[ColumnId]) -> Self {
        Self(columns.iter().map(|column| vec![*column]).collect())
    }

    fn starts_with(&self, columns: &[ColumnId]) -> bool {
        columns.len() <= self.0.len() && self.0.iter().zip(columns).all(|(key, column)| key.contains(column))
    }

    fn are_among(&self, columns: &[ColumnId]) -> bool {
        let columns: FxHashSet<&ColumnId> = columns.iter().collect();
        self.0.iter().all(|key| key.iter().any(|column| columns.contains(column)))
    }
}

impl Layout {
    /// Whether every group of these keys is within one task.
    pub fn has_whole_groups(&self, keys: &[ColumnId]) -> bool {
        match &self.partitioning {
            Partitioning::Unknown => false,
            Partitioning::Single => true,
            Partitioning::By(own) => own.are_among(keys),
        }
    }

    /// A join asks for more: Spark keeps a partitioning only if it is by all of the join's keys.
    pub fn is_partitioned_by(&self, keys: &[ColumnId]) -> bool {
        let Partitioning::By(own) = &self.partitioning else { return false };
        let columns: FxHashSet<&ColumnId> = own.0.iter().flatten().collect();
        own.are_among(keys) && keys.iter().all(|key| columns.contains(key))
    }

    pub fn is_sorted_by(&self, keys: &[ColumnId]) -> bool {
        self.order.starts_with(keys)
    }

    pub fn is_clustered_by(&self, key: ColumnId) -> bool {
        self.clustered.contains(&key) || self.is_sorted_by(&[key])
    }

    /// Records that `columns` are a function of `keys`.
    pub fn derive(&mut self, keys: &[ColumnId], columns: impl IntoIterator<Item = ColumnId>) {
        let values: Option<Vec<f64>> = keys.iter().map(|key| self.task_local.get(key).copied()).collect();
        if let Some(values) = values.and_then(|values| values.into_iter().reduce(f64::max)) {
            self.task_local.extend(columns.into_iter().map(|column| (column, values)));
        }
    }

    /// After an inner join, what held for a key on one side holds for its partner.
    pub fn equate(&mut self, keys: &[JoinKey]) {
        let mut partners = FxHashMap::<ColumnId, Vec<ColumnId>>::default();
        for key in keys {
            partners.entry(key.left).or_default().push(key.right);
            partners.entry(key.right).or_default().push(key.left);
        }
        for columns in self.column_lists() {
            let (mut known, mut next) = (FxHashSet::from_iter(columns.iter().copied()), 0);
            while let Some(column) = columns.get(next) {
                columns.extend(partners.get(column).into_iter().flatten().filter(|partner| known.insert(**partner)));
                next += 1;
            }
        }
    }

    /// Forgets the columns that are not in `output`, which is sorted.
    pub fn narrow_to(&mut self, output: &[ColumnId]) {
        self.column_lists().for_each(|columns| columns.retain(|column| output.binary_search(column).is_ok()));
        self.task_local.retain(|column, _| output.binary_search(column).is_ok());
    }

    fn column_lists(&mut self) -> impl Iterator<Item = &mut Vec<ColumnId>> {
        let partitioning = if let Partitioning::By(keys) = &mut self.partitioning { &mut keys.0[..] } else { &mut [] };
        partitioning.iter_mut().chain(&mut self.order.0).chain([&mut self.clustered])
    }
}
