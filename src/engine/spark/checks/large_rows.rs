//! Rows so large that one of them, or one batch of a columnar scan, does not fit.

use super::large_group::MAX_VALUE;
use super::{CostedPlan, describe, settings};
use crate::engine::risk::{Need, Risk, heap_holding};
use crate::engine::spark::physical::{PhysicalNode, PhysicalOp, Stage};
use crate::logical::plan::Op;
use crate::types::finding::FindingCode;
use crate::types::units::{Bytes, Rows};

/// Batches of smaller rows than this are part of what any executor needs.
const MIN_ROW: Bytes = Bytes(16.0 * Bytes::KIB.0);
/// A value is held as it was read and as it was decoded, in buffers that double as they fill.
const COPIES: [f64; 2] = [1.0, 3.0];

pub fn check(plan: &CostedPlan, node: &PhysicalNode, stage: &Stage) -> Option<Risk> {
    let (row, cluster) = (node.shape.in_memory(), plan.cluster);
    if row < MIN_ROW || node.rows.0 < 1.0 {
        return None;
    }
    let batch_setting = match (&node.op, &node.node.op) {
        (PhysicalOp::Scan(reading), Op::Scan(scan)) if reading.files > 0.0 => match scan.table.format.as_deref() {
            None | Some("parquet" | "delta") => {
                Some(("spark.sql.parquet.columnarReaderBatchSize", cluster.spark.parquet_batch_rows))
            }
            Some("orc") => Some(("spark.sql.orc.columnarReaderBatchSize", cluster.spark.orc_batch_rows)),
            Some(_) => None,
        },
        (PhysicalOp::Scan(_) | PhysicalOp::Compute, _) => None,
        _ => return None,
    };
    let batch = batch_setting.map_or(1.0, |(_, rows)| (node.rows.0 / stage.tasks.pieces).ceil().min(rows.into()));
    let at_once = stage.tasks.at_once_on_a_node(cluster).min(node.rows.0);
    let in_heap = heap_holding(Need::exactly(row * batch * at_once).widened(COPIES));
    // A row is one array, and so is each column of a batch.
    let estimate = plan.estimates.of(node.node);
    let widest = node.node.output.iter().map(|column| estimate.column(*column).width).fold(Bytes::ZERO, Bytes::max);
    let array = row.max(widest * batch);
    let too_long = Need::around(array, 1.2).against(MAX_VALUE);
    let verdict = too_long.max(in_heap.against(cluster.executor_memory))?;
    let limit = if too_long == Some(verdict) {
        format!("{array} in one array, and Spark allows {MAX_VALUE}")
    } else {
        format!("{in_heap} of an executor's heap of {}", cluster.executor_memory)
    };
    let together = if batch > 1.0 { format!(", in batches of {}", Rows(batch)) } else { String::new() };
    let message = format!("{} holds rows of {row}{together}: that takes {limit}", describe::operator(plan, node.node));
    let advice = "leave the large column out, or store its values in several rows";
    let fewer = (MAX_VALUE.min(cluster.task_memory()) / (row * COPIES[1] * 2.0)).floor().max(1.0);
    Some(
        Risk::new(verdict, FindingCode::ExecutorMemory, message, advice)
            .sized(in_heap.high / cluster.task_memory())
            .or_set(batch_setting.map(|(key, _)| (key, fewer.to_string())))
            .or_set(settings::larger_heap(plan, in_heap).filter(|_| too_long.is_none())),
    )
}
