//! Joins that make, or compare, far more rows than they are given.

use super::Inspector;
use crate::engine::risk::Risk;
use crate::engine::spark::physical::{PhysicalNode, PhysicalOp};
use crate::finding::{FindingCode, Verdict};
use crate::logical::expr::{Comparison, Expr, Kind};
use crate::logical::plan::{Join, Op};
use crate::units::Rows;

/// A join explodes from so many pairs of rows, if they are also so many times its larger input.
pub const MANY_ROWS: f64 = 1e8;
pub const EXPLOSION: f64 = 10.0;
/// Comparing a pair costs a tenth of making a row.
const MANY_COMPARISONS: f64 = 1e9;
/// A loop over no more rows than this, such as the days of a year, is taken to be meant.
const LOOKUP_ROWS: f64 = 500.0;

impl Inspector<'_> {
    pub(super) fn explosion(&self, step: &PhysicalNode) -> Option<Risk> {
        let (PhysicalOp::Join(_), Op::Join(join)) = (&step.action, &step.node.op) else { return None };
        let rows = [self.execution.input_of(step, 0)?.rows, self.execution.input_of(step, 1)?.rows];
        if join.keys.is_empty() { self.cross_join(step, join, rows) } else { self.many_to_many(step, join, rows) }
    }

    fn cross_join(&self, step: &PhysicalNode, join: &Join, rows: [Rows; 2]) -> Option<Risk> {
        let sides = &step.node.inputs;
        let [left, right] =
            [0, 1].map(|side| if self.bounds.is_blind(&sides[side]) { f64::INFINITY } else { rows[side].0 });
        // A limit above stops the loop early, if pairs pass often enough.
        if left.min(right) <= LOOKUP_ROWS || left * right * step.passes.min(1.0) < MANY_COMPARISONS {
            return None;
        }
        let pairs = rows[0] * rows[1].0;
        let message = format!(
            "the join of {} ({} rows) with {} ({} rows) has no equality to hash on, so Spark compares all {pairs} pairs",
            self.tables(&sides[0]),
            rows[0],
            self.tables(&sides[1]),
            rows[1],
        );
        let is_equality = |part: &Expr| part.kind == Kind::Compare(Comparison::Equal);
        let advice = match &join.residual[..] {
            [] => "add the missing join condition (which changes the result), or reduce one side to a few rows first",
            residual if residual.iter().any(|it| it.kind == Kind::Or && it.parts().any(is_equality)) => {
                "join once for each equality of the `OR`, and combine them with `UNION ALL`; \
                 each later join keeps the rows for which the earlier conditions are `IS NOT TRUE`"
            }
            _ => "add an equality that the condition implies, such as on a day or a bucket that both sides compute",
        };
        Some(Risk::new(Verdict::Slow, FindingCode::CrossJoin, message, advice).sized(pairs.0))
    }

    fn many_to_many(&self, step: &PhysicalNode, join: &Join, rows: [Rows; 2]) -> Option<Risk> {
        let sides = &step.node.inputs;
        let inputs = [0, 1].map(|side| self.estimates.of(&sides[side]));
        let keys = [0, 1].map(|side| inputs[side].groups(&join.keys_of(side)).max(Rows(1.0)));
        let is_counted = (0..2).all(|side| join.keys_of(side).iter().all(|key| !inputs[side].column(*key).is_guessed));
        // The rest of the condition is tested on every pair with equal keys, however few pass.
        let compared = if is_counted && !join.residual.is_empty() {
            rows[0] * (rows[1] / keys[0].max(keys[1]))
        } else {
            Rows::ZERO
        };
        let larger = rows[0].max(rows[1]).max(Rows(1.0));
        let is_many =
            |pairs: Rows, least: f64, growth: f64| pairs.0 * step.passes.min(1.0) >= least && pairs / larger >= growth;
        let (verb, pairs) = match () {
            () if join.kind.only_probes() => return None,
            () if is_many(step.rows, MANY_ROWS, EXPLOSION) => ("yields", step.rows),
            () if is_many(compared, MANY_COMPARISONS, LOOKUP_ROWS) => ("compares", compared),
            () => return None,
        };
        let side =
            |side: usize| format!("{} has {} rows for {} keys", self.tables(&sides[side]), rows[side], keys[side]);
        let message = format!(
            "{} {verb} {pairs} pairs of rows, {} times its larger input, since neither key is unique: {}, and {}",
            self.operator(step.node),
            Rows(pairs / larger),
            side(0),
            side(1),
        );
        let advice = "aggregate one side to one row for each key first, or add the missing key to the condition \
                      (both change the result)";
        Some(Risk::new(Verdict::Slow, FindingCode::ExplodingJoin, message, advice).sized(pairs.0))
    }
}
