//! The rows and columns that leave a join.

use super::predicted::shared_domain;
use super::{JoinInputs, JoinSize};
use crate::cardinality::{Estimator, NodeEstimate, ratio};
use crate::logical::plan::JoinKind;
use crate::stats::{DataType, Value, ValueCount};
use crate::units::Rows;

impl Estimator<'_> {
    /// Turns `result`, which starts as the cross product, into the estimate of the join's output.
    pub(super) fn describe_result(&mut self, inputs: &JoinInputs, size: JoinSize, result: &mut NodeEstimate) {
        let JoinInputs { node, join, estimates, .. } = *inputs;
        let keeps = join.kind.keeps_unmatched();
        let unmatched =
            [0, 1].map(|side| if keeps[side] { estimates[side].rows.0 * (1.0 - size.matched[side]) } else { 0.0 });
        let left_rows = estimates[0].rows.0;
        let null_keys = join.keys.first().and_then(|key| inputs.values_on(key, 0)).map_or(0.0, |key| key.null_fraction);
        let (rows, kept) = match join.kind {
            JoinKind::Semi => (left_rows * size.matched[0], size.matched),
            JoinKind::Anti => (unmatched[0], [1.0 - size.matched[0], 0.0]),
            JoinKind::NullAwareAnti => ((unmatched[0] - left_rows * null_keys).max(0.0), [1.0 - size.matched[0], 0.0]),
            JoinKind::Mark(_) => (left_rows, [1.0, 0.0]),
            _ => (
                size.inner + unmatched[0] + unmatched[1],
                [0, 1].map(|side| if keeps[side] { 1.0 } else { size.matched[side] }),
            ),
        };
        result.rows = Rows(rows);
        let side_of = |column| usize::from(estimates[0].get(column).is_none());
        for (column, values) in &mut result.columns {
            let side = side_of(*column);
            values.apply_selectivity(estimates[side].rows.0, kept[side]);
        }
        if matches!(join.kind, JoinKind::Inner | JoinKind::Semi | JoinKind::Left | JoinKind::Right) {
            equate_keys(inputs, result);
        }
        for (column, values) in result.columns.iter_mut().filter(|_| !join.kind.only_probes()) {
            values.add_nulls(ratio(unmatched[1 - side_of(*column)], rows));
        }
        if let JoinKind::Mark(column) = join.kind {
            let count = |truth: bool, fraction: f64| ValueCount { value: Value::Bool(truth), rows: Rows(fraction) };
            let marks = self.expr_estimator(node, result).unknown_values(&DataType::Boolean);
            result.columns.insert(
                column,
                marks.with_counts(vec![count(false, 1.0 - size.matched[0]), count(true, size.matched[0])]),
            );
        }
    }
}

/// Updates the keys of matched rows: both have only the shared values, and they identify a row of the unique side.
fn equate_keys(inputs: &JoinInputs, result: &mut NodeEstimate) {
    let join = inputs.join;
    let keeps = join.kind.keeps_unmatched();
    for key in &join.keys {
        let Some(before) = inputs.values(key) else { continue };
        let domain = shared_domain(before);
        let distinct = before[0].distinct * before[1].distinct / domain;
        let looked_up = [1, 0]
            .into_iter()
            .find(|side| join.keys.len() == 1 && before[*side].is_unique() && !join.kind.only_probes());
        if let Some(side) = looked_up {
            let [table, by] = [side, 1 - side].map(|side| before[side].lineage.table);
            let of_table = result.columns.values_mut().filter(|values| values.lineage.table == table && table != by);
            of_table.for_each(|values| values.lineage.referenced_by = Some(by));
        }
        let lineage = looked_up
            .filter(|side| !before[1 - side].is_unique())
            .and_then(|side| Some(result.get(key.on(side))?.lineage));
        for side in (0..2).filter(|side| !keeps[*side]) {
            let Some(values) = result.columns.get_mut(&key.on(side)) else { continue };
            values.null_fraction *= f64::from(key.null_safe);
            values.lineage = lineage.unwrap_or(values.lineage);
            // The same `IN` may be inferred on both sides of a later join, and must not count twice there.
            if join.is_predicate && !values.is_domain_guessed {
                values.domain = values.domain.min(before[1].distinct.max(1.0));
            }
            if before.iter().all(|values| !values.is_domain_guessed) {
                values.distinct = values.distinct.min(distinct);
            }
        }
    }
}
