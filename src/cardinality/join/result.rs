//! The rows and columns that leave a join.

use super::predicted::shared_domain;
use super::{JoinInputs, JoinSize};
use crate::cardinality::lineage::Lineage;
use crate::cardinality::{Estimator, NodeEstimate, ratio};
use crate::logical::plan::JoinKind;
use crate::stats::ValueCount;
use crate::types::units::Rows;
use crate::types::{DataType, Value};

impl Estimator<'_> {
    /// Sets the rows and columns of `result`. `overlapping` has the inputs restricted to their keys' shared range.
    pub(super) fn describe_result(
        &mut self,
        inputs: &JoinInputs,
        overlapping: &JoinInputs,
        size: JoinSize,
        result: &mut NodeEstimate,
    ) {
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
        (result.rows, result.matched) = (Rows(rows), Some(size.matched));
        for side in 0..2 {
            let mut input = (if keeps[side] { estimates[side] } else { overlapping.estimates[side] }).clone();
            // Without further conditions, the keys alone decide which rows have a match.
            let tested = if inputs.residual.is_empty() { join.keys_of(side) } else { Vec::new() };
            input.apply_filter(ratio(kept[side] * estimates[side].rows.0, input.rows.0).min(1.0), &tested, Vec::new());
            result.columns.extend(input.columns);
            result.references.extend(&input.references);
            result.joint_counts.extend(input.joint_counts);
            if join.kind.only_probes() || inputs.is_unique(1 - side) {
                result.unique_keys.extend(input.unique_keys.into_iter().filter(|key| !key.is_empty()));
            }
        }
        let side_of = |column| usize::from(estimates[0].get(column).is_none());
        if matches!(join.kind, JoinKind::Inner | JoinKind::Semi | JoinKind::Left | JoinKind::Right) {
            equate_keys(overlapping, result);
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
        let lineages = [0, 1].map(|side| result.get(key.on(side)).unwrap_or(before[side]).lineage);
        if let Some(side) = looked_up {
            result.references.add(lineages[side].table, lineages[1 - side]);
        }
        // Both columns now name a row of the referenced table, and either can stand in a key of the referencing one.
        let lineage = looked_up.filter(|side| !before[1 - side].is_unique()).map(|side| {
            let Lineage { producer, producer_rows, .. } = lineages[1 - side];
            (Lineage { producer, producer_rows, ..lineages[side] }, before[1 - side].stored)
        });
        for side in (0..2).filter(|side| !keeps[*side]) {
            let Some(values) = result.columns.get_mut(&key.on(side)) else { continue };
            values.null_fraction *= f64::from(key.null_safe);
            (values.lineage, values.stored) = lineage.unwrap_or((values.lineage, values.stored));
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
