//! A pivot with many values whose results are not numbers, for which Spark tests every row against every value.
//!
//! For numbers and booleans, Spark first groups by the pivot column too, and spreads only those groups (`PivotFirst`).

use super::{CostedPlan, describe};
use crate::engine::risk::Risk;
use crate::engine::spark::physical::{PhysicalNode, PhysicalOp, Stage};
use crate::logical::expr::Kind;
use crate::logical::plan::{Call, Op};
use crate::types::DataType;
use crate::types::finding::{FindingCode, Verdict};

/// With fewer conditional aggregates than this, grouping twice would save little.
const MIN_COLUMNS: usize = 50;

pub fn check(plan: &CostedPlan, node: &PhysicalNode, _: &Stage) -> Option<Risk> {
    let (PhysicalOp::Aggregate(grouping), Op::Aggregate(aggregate)) = (&node.op, &node.node.op) else {
        return None;
    };
    let is_tested_per_row = |call: &&Call| {
        let result = plan.logical.columns.data_type(call.output);
        let has_fast_path = result.is_numeric() || matches!(result, DataType::Boolean | DataType::Unknown);
        !has_fast_path && call.args.first().is_some_and(|argument| argument.kind == Kind::Case)
    };
    let columns = aggregate.calls.iter().filter(is_tested_per_row).count();
    if !grouping.is_first || columns < MIN_COLUMNS {
        return None;
    }
    let (rows, time) = (plan.physical.input_of(node, 0)?.rows, plan.operator_time(node.node));
    // Grouping first helps only if it leaves fewer rows.
    let tested = aggregate.calls.iter().find(is_tested_per_row)?.args[0].args.first()?;
    let keys: Vec<_> = aggregate.keys.iter().copied().chain(tested.columns()).collect();
    let groups = plan.estimates.of(&node.node.inputs[0]).groups(&keys);
    if !plan.is_dominant(time) {
        return None;
    }
    let message = format!(
        "{} pivots into {columns} columns that are not numbers, so Spark tests each of {rows} rows {columns} times, \
         which takes {time} of the query's {}",
        describe::operator(plan, node.node),
        plan.total_time,
    );
    let advice = if groups * 2.0 < rows {
        format!("group by `{}` first, and pivot those {groups} rows", plan.logical.columns.listed(keys))
    } else {
        "collect each group into a map with `map_from_entries`, and take the columns from that".to_owned()
    };
    Some(Risk::new(Verdict::Slow, FindingCode::WidePivot, message, advice).sized(time.0))
}
