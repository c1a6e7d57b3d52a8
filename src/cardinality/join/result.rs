//! The rows and columns that leave a join.

use super::predicted::shared_domain;
use super::{Meeting, Overlap};
use crate::cardinality::{Estimator, NodeEstimate, ratio};
use crate::logical::plan::JoinKind;
use crate::stats::{DataType, Value, ValueCount};
use crate::units::Rows;

impl Estimator<'_> {
    /// Makes the result of the product of the inputs.
    pub(super) fn describe(&mut self, meeting: &Meeting, overlap: Overlap, result: &mut NodeEstimate) {
        let Meeting { node, join, inputs, .. } = *meeting;
        let keeps = join.kind.keeps_unmatched();
        let alone =
            [0, 1].map(|side| if keeps[side] { inputs[side].rows.0 * (1.0 - overlap.matched[side]) } else { 0.0 });
        let left_rows = inputs[0].rows.0;
        let null_keys = join.keys.first().and_then(|key| meeting.values_on(key, 0)).map_or(0.0, |key| key.null_share);
        let (rows, kept) = match join.kind {
            JoinKind::Semi => (left_rows * overlap.matched[0], overlap.matched),
            JoinKind::Anti => (alone[0], [1.0 - overlap.matched[0], 0.0]),
            JoinKind::NullAwareAnti => ((alone[0] - left_rows * null_keys).max(0.0), [1.0 - overlap.matched[0], 0.0]),
            JoinKind::Mark(_) => (left_rows, [1.0, 0.0]),
            _ => (
                overlap.inner + alone[0] + alone[1],
                [0, 1].map(|side| if keeps[side] { 1.0 } else { overlap.matched[side] }),
            ),
        };
        result.rows = Rows(rows);
        let side_of = |column| usize::from(inputs[0].get(column).is_none());
        for (column, values) in &mut result.columns {
            let side = side_of(*column);
            values.thin(inputs[side].rows.0, kept[side]);
        }
        if matches!(join.kind, JoinKind::Inner | JoinKind::Semi | JoinKind::Left | JoinKind::Right) {
            equate_keys(meeting, result);
        }
        for (column, values) in result.columns.iter_mut().filter(|_| !join.kind.only_probes()) {
            values.pad(ratio(alone[1 - side_of(*column)], rows));
        }
        if let JoinKind::Mark(column) = join.kind {
            let count = |truth: bool, share: f64| ValueCount { value: Value::Bool(truth), rows: Rows(share) };
            let marks = self.reasoner(node, result).unknown_values(&DataType::Boolean);
            result.columns.insert(
                column,
                marks.with_counts(vec![count(false, 1.0 - overlap.matched[0]), count(true, overlap.matched[0])]),
            );
        }
    }
}

/// The keys of rows that met are equal: they have the values of the poorer side, and name a row of the unique one.
fn equate_keys(meeting: &Meeting, result: &mut NodeEstimate) {
    let join = meeting.join;
    let keeps = join.kind.keeps_unmatched();
    for key in &join.keys {
        let Some(before) = meeting.values(key) else { continue };
        let domain = shared_domain(before);
        let distinct = before[0].distinct * before[1].distinct / domain;
        let looked_up = [1, 0]
            .into_iter()
            .find(|side| join.keys.len() == 1 && before[*side].is_unique() && !join.kind.only_probes());
        if let Some(side) = looked_up {
            let [table, by] = [side, 1 - side].map(|side| before[side].lineage.table);
            let of_table = result.columns.values_mut().filter(|values| values.lineage.table == table && table != by);
            of_table.for_each(|values| values.lineage.looked_up_by = Some(by));
        }
        let lineage = looked_up
            .filter(|side| !before[1 - side].is_unique())
            .and_then(|side| Some(result.get(key.on(side))?.lineage));
        for side in (0..2).filter(|side| !keeps[*side]) {
            let Some(values) = result.columns.get_mut(&key.on(side)) else { continue };
            values.null_share *= f64::from(key.null_safe);
            values.lineage = lineage.unwrap_or(values.lineage);
            // The same test may stand on both sides of a later join, and must not count twice there.
            if join.is_predicate && !values.is_domain_guessed {
                values.domain = values.domain.min(before[1].distinct.max(1.0));
            }
            if before.iter().all(|values| !values.is_domain_guessed) {
                values.distinct = values.distinct.min(distinct);
            }
        }
    }
}
