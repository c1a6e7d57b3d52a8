//! What an executor must hold whole, and so cannot spill.

use super::Inspector;
use crate::engine::risk::{Need, Risk};
use crate::engine::spark::physical::{Joining, PhysicalNode, PhysicalOp, Stage};
use crate::finding::FindingCode;
use crate::logical::expr::Expr;
use crate::logical::plan::{AggregateFunction, Call, ColumnId, Join, Node, Op};
use crate::stats::DataType;
use crate::units::{Bytes, Rows};

/// A value is one Java array.
const LARGEST_VALUE: Bytes = Bytes(i32::MAX as f64);
/// A collected value beyond its bytes: boxed in a buffer, and again while that is serialised and merged.
const COLLECTED_VALUE: Bytes = Bytes(48.0);

impl Inspector<'_> {
    pub(super) fn executor_shortage(&self, step: &PhysicalNode, stage: &Stage) -> Option<Risk> {
        match (&step.action, &step.node.op) {
            (PhysicalOp::Join(joining), Op::Join(join)) if step.memory > Bytes::ZERO => {
                self.hash_table(step, stage, joining, join)
            }
            (PhysicalOp::Aggregate(grouping), Op::Aggregate(aggregate))
                if !grouping.is_partial && grouping.keys == aggregate.keys =>
            {
                self.collected_group(step.node, &aggregate.keys, &aggregate.calls)
            }
            (PhysicalOp::Window, Op::Window(window)) if window.order.is_empty() => {
                self.collected_group(step.node, &window.partition, &window.calls)
            }
            _ => None,
        }
    }

    /// Of a shuffled hash join.
    fn hash_table(&self, step: &PhysicalNode, stage: &Stage, joining: &Joining, join: &Join) -> Option<Risk> {
        let (tasks, built) = (stage.tasks, self.execution.input_of(step, joining.choice.build)?);
        let input = &step.node.inputs[joining.choice.build];
        let hot_share = if tasks.splits_skew {
            0.0
        } else {
            self.largest_group(input, &join.keys_of(joining.choice.build)) / built.rows.max(Rows(1.0))
        };
        // Its pages double as they fill, and the old one is held until it is copied.
        let need = self.need(built, step.memory * (1.0 / tasks.pieces).max(hot_share.min(1.0)) * 1.5, 1.7);
        let limit = tasks.memory(self.cluster);
        let verdict = need.against(limit)?;
        let message = format!(
            "{} hashes its part of {} in each task, which cannot spill: that takes {need}, and a task may have {limit}",
            self.operator(step.node),
            self.tables(input),
        );
        let advice = "use a sort-merge join, which can: drop the `SHUFFLE_HASH` hint, or give a `MERGE` hint";
        let prefers_hashing = !self.cluster.spark.prefer_sort_merge;
        let busy = self.cluster.task_memory();
        Some(
            Risk::new(verdict, FindingCode::ExecutorMemory, message, advice)
                .sized(need.high / busy)
                .or_set(prefers_hashing.then(|| ("spark.sql.join.preferSortMergeJoin", "true".to_owned())))
                .or_set(self.more_tasks(stage, need.high / busy * 1.2))
                .or_set(self.more_memory(need)),
        )
    }

    /// `collect_list` and its kin make one value of all of a group's.
    fn collected_group(&self, node: &Node, keys: &[ColumnId], calls: &[Call]) -> Option<Risk> {
        let (input, columns) = (&node.inputs[0], &self.plan.columns);
        let (estimate, rows) = (self.estimates.of(input), self.largest_group(input, keys));
        let keeps_values = |call: &&Call| {
            call.function == AggregateFunction::Collect
                && matches!(columns.data_type(call.output), DataType::Array(_) | DataType::String)
        };
        let (mut values, mut bytes) = (Rows::ZERO, Bytes::ZERO);
        for call in calls.iter().filter(keeps_values) {
            let arguments: Vec<ColumnId> = call.args.iter().flat_map(Expr::columns).collect();
            let kept = if call.distinct { rows.min(estimate.groups(&arguments)) } else { rows };
            values += kept;
            bytes += kept * arguments.iter().map(|column| estimate.column(*column).width).sum::<Bytes>();
        }
        let doubt = self.bounds.doubt(input);
        let in_heap = Need::around(bytes * 3.0 + values * COLLECTED_VALUE, 1.7).widened(doubt);
        let too_long = Need::around(bytes, 1.2).widened(doubt).against(LARGEST_VALUE);
        let verdict = too_long.max(in_heap.against(self.cluster.executor_memory))?;
        let limit = if too_long == Some(verdict) {
            format!("{bytes} as one value, and Spark allows {LARGEST_VALUE}")
        } else {
            format!("{in_heap} of an executor's heap of {}", self.cluster.executor_memory)
        };
        let message =
            format!("{} collects {values} values of its largest group, which take {limit}", self.operator(node));
        let advice =
            "add a finer key, leave that group out, or keep only the values that are needed (all change the result)";
        let more =
            in_heap.setting().filter(|_| too_long.is_none()).map(|size| (self.cluster.executor_memory_key(), size));
        Some(Risk::new(verdict, FindingCode::GroupTooLarge, message, advice).sized(in_heap.high.0).or_set(more))
    }

    /// The rows of the most common combination of keys, null among them.
    pub(super) fn largest_group(&self, node: &Node, keys: &[ColumnId]) -> Rows {
        let estimate = self.estimates.of(node);
        let share = |key: &ColumnId| estimate.column(*key).top_frequency_with_null();
        let even = estimate.rows / estimate.groups(keys).max(Rows(1.0));
        (estimate.rows * keys.iter().map(share).product::<f64>()).max(Rows(even))
    }
}
