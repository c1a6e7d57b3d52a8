//! An aggregate with several `DISTINCT` arguments, for each of which Spark copies and shuffles every row.

use std::collections::BTreeSet;

use super::{CostedPlan, describe};
use crate::engine::risk::Risk;
use crate::engine::spark::physical::{PhysicalNode, PhysicalOp, Stage};
use crate::logical::expr::Expr;
use crate::logical::plan::{AggregateFunction, Op, sorted};
use crate::types::finding::{FindingCode, Verdict};

/// With fewer different arguments than this, the copies cost little more than one distinct count does.
const MIN_ARGUMENTS: usize = 4;

pub fn check(plan: &CostedPlan, node: &PhysicalNode, _: &Stage) -> Option<Risk> {
    let (PhysicalOp::Expand, Op::Aggregate(aggregate)) = (&node.op, &node.node.op) else { return None };
    let counts = aggregate.calls.iter().filter(|call| call.distinct && call.function == AggregateFunction::Count);
    let arguments: BTreeSet<_> = counts.map(|call| sorted(call.args.iter().flat_map(Expr::columns))).collect();
    let time = plan.operator_time(node.node);
    if arguments.len() < MIN_ARGUMENTS || !plan.is_dominant(time) {
        return None;
    }
    let message = format!(
        "{} has {} distinct counts, and Spark copies each row for each of them: {} rows, which take {time} of the query's {}",
        describe::operator(plan, node.node),
        arguments.len(),
        node.rows,
        plan.total_time,
    );
    let advice = "use `approx_count_distinct`, which needs no copies (and changes the result, by about 5%)";
    Some(Risk::new(Verdict::Slow, FindingCode::ManyDistincts, message, advice).sized(time.0))
}
