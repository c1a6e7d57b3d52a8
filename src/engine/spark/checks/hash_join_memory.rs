//! A shuffled hash join whose hash table, which cannot spill, exceeds a task's memory.

use super::{CostedPlan, describe, settings};
use crate::engine::risk::Risk;
use crate::engine::spark::physical::{PhysicalNode, PhysicalOp, Stage};
use crate::logical::plan::Op;
use crate::types::finding::FindingCode;
use crate::types::units::{Bytes, Rows};

pub fn check(plan: &CostedPlan, node: &PhysicalNode, stage: &Stage) -> Option<Risk> {
    let (PhysicalOp::Join(joining), Op::Join(join)) = (&node.op, &node.node.op) else { return None };
    if node.memory <= Bytes::ZERO {
        return None;
    }
    let (tasks, built) = (stage.tasks, plan.physical.input_of(node, joining.choice.build)?);
    let input = &node.node.inputs[joining.choice.build];
    let hot_share = if tasks.splits_skew {
        0.0
    } else {
        plan.largest_group(input, &join.keys_of(joining.choice.build)) / built.rows.max(Rows(1.0))
    };
    // The table's pages double as they fill, and the old one is held until it is copied.
    let need = plan.need(built.rows_of, node.memory * (1.0 / tasks.pieces).max(hot_share.min(1.0)) * 1.5, 1.7);
    let limit = tasks.memory(plan.cluster);
    let verdict = need.against(limit)?;
    let message = format!(
        "{} hashes its part of {} in each task, which cannot spill: that takes {need}, and a task may have {limit}",
        describe::operator(plan, node.node),
        describe::tables(input),
    );
    let advice = "use a sort-merge join, which can spill: drop the `SHUFFLE_HASH` hint, or give a `MERGE` hint";
    let prefers_hashing = !plan.cluster.spark.prefer_sort_merge;
    let busy = plan.cluster.task_memory();
    Some(
        Risk::new(verdict, FindingCode::ExecutorMemory, message, advice)
            .sized(need.high / busy)
            .or_set(prefers_hashing.then(|| ("spark.sql.join.preferSortMergeJoin", "true".to_owned())))
            .or_set(settings::more_tasks(plan, stage, need.high / busy * 1.2))
            .or_set(settings::more_memory(plan, need)),
    )
}
