//! What the keys that users declare say about a join.

use crate::cardinality::Estimator;
use crate::cardinality::statistics::Distribution;
use crate::stats::ForeignKey;

impl Estimator<'_> {
    /// The side that a declared foreign key of the other side references. On each side, `pairs` are of one table.
    pub(super) fn referenced_side(&self, pairs: &[[&Distribution; 2]]) -> Option<usize> {
        let scan = |side: usize| self.scans.get(&pairs[0][side].lineage.producer);
        let is_joined = |key: &ForeignKey, side: usize| {
            let is_named = |values: &Distribution, name: &String| values.stats.name.eq_ignore_ascii_case(name);
            let mut columns = key.columns.iter().zip(&key.table_columns);
            columns.all(|(own, other)| pairs.iter().any(|it| is_named(it[1 - side], own) && is_named(it[side], other)))
        };
        (0..2).find(|&side| {
            let (Some(referencing), Some(name)) = (scan(1 - side), scan(side).and_then(|it| it.origin.name())) else {
                return false;
            };
            let is_table = |key: &&ForeignKey| {
                let mut parts = key.table.as_str().rsplit('.').zip(name.as_str().rsplit('.'));
                parts.all(|(declared, found)| declared == found)
            };
            referencing.table.keys.foreign.iter().filter(is_table).any(|key| is_joined(key, side))
        })
    }

    /// The side whose table is declared unique in its columns among `pairs`. If both are, it is the larger.
    pub(super) fn declared_unique_side(&self, pairs: &[[&Distribution; 2]]) -> Option<usize> {
        let is_unique = |side: &usize| {
            let is_joined = |name: &String| pairs.iter().any(|pair| pair[*side].stats.name.eq_ignore_ascii_case(name));
            let scan = self.scans.get(&pairs[0][*side].lineage.producer);
            scan.is_some_and(|scan| scan.table.keys.unique.iter().any(|key| key.iter().all(is_joined)))
        };
        let rows = |side: &usize| pairs[0][*side].lineage.producer_rows;
        (0..2).filter(is_unique).max_by(|a, b| rows(a).total_cmp(&rows(b)))
    }
}
