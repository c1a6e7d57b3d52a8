//! A many-to-many join, which makes or compares far more rows than it is given.

use super::cross_join::{MAX_LOOKUP_ROWS, MIN_COMPARISONS};
use super::{CostedPlan, describe};
use crate::engine::risk::Risk;
use crate::engine::spark::physical::{PhysicalNode, PhysicalOp, Stage};
use crate::logical::plan::Op;
use crate::types::finding::{FindingCode, Verdict};
use crate::types::units::Rows;

/// A join explodes from this many rows, if they are also `MIN_GROWTH` times its larger input.
pub const MIN_ROWS: f64 = 1e8;
pub const MIN_GROWTH: f64 = 10.0;

pub fn check(plan: &CostedPlan, node: &PhysicalNode, _: &Stage) -> Option<Risk> {
    let (PhysicalOp::Join(_), Op::Join(join)) = (&node.op, &node.node.op) else { return None };
    if join.is_nested_loop() {
        return None;
    }
    let rows = [plan.physical.input_of(node, 0)?.rows, plan.physical.input_of(node, 1)?.rows];
    let sides = &node.node.inputs;
    let inputs = [0, 1].map(|side| plan.estimates.of(&sides[side]));
    let keys = [0, 1].map(|side| inputs[side].groups(&join.keys_of(side)).max(Rows(1.0)));
    let is_counted = (0..2).all(|side| join.keys_of(side).iter().all(|key| !inputs[side].column(*key).is_guessed));
    // The rest of the condition is tested on every pair with equal keys, however few pass.
    let compared =
        if is_counted && !join.residual.is_empty() { rows[0] * (rows[1] / keys[0].max(keys[1])) } else { Rows::ZERO };
    let larger = rows[0].max(rows[1]).max(Rows(1.0));
    let is_many =
        |pairs: Rows, min: f64, growth: f64| pairs.0 * node.passes.min(1.0) >= min && pairs / larger >= growth;
    let (verb, pairs) = match () {
        () if join.kind.only_probes() => return None,
        () if is_many(node.rows, MIN_ROWS, MIN_GROWTH) => ("yields", node.rows),
        () if is_many(compared, MIN_COMPARISONS, MAX_LOOKUP_ROWS) => ("compares", compared),
        () => return None,
    };
    let side =
        |side: usize| format!("{} has {} rows for {} keys", describe::tables(&sides[side]), rows[side], keys[side]);
    let message = format!(
        "{} {verb} {pairs} pairs of rows, {} times its larger input, since neither key is unique: {}, and {}",
        describe::operator(plan, node.node),
        Rows(pairs / larger),
        side(0),
        side(1),
    );
    let advice = "aggregate one side to one row for each key first, or add the missing key to the condition \
                  (both change the result)";
    Some(Risk::new(Verdict::Slow, FindingCode::ExplodingJoin, message, advice).sized(pairs.0))
}
