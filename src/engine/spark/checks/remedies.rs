//! The settings that make a stage's tasks smaller, or give each more memory.

use super::Inspector;
use crate::engine::risk::{Need, Setting, size_setting};
use crate::engine::spark::physical::{Cap, PhysicalOp, Stage};
use crate::units::Bytes;

/// Spark's shuffle writer can number no more.
const MOST_PARTITIONS: f64 = 16_777_216.0;

impl Inspector<'_> {
    /// The settings that give a stage `factor` times its tasks, if any do.
    pub(super) fn more_tasks(&self, stage: &Stage, factor: f64) -> Vec<Setting> {
        let (tasks, slots, spark) = (stage.tasks, self.cluster.slots(), &self.cluster.spark);
        let wanted = ((tasks.pieces * factor / slots).ceil() * slots).min(MOST_PARTITIONS);
        let smaller = |size: Bytes| size_setting(size / factor);
        let read: Bytes = self
            .execution
            .steps_of(stage)
            .filter(|step| matches!(step.action, PhysicalOp::ShuffleRead { .. }))
            .map(|step| step.rows * step.shape.compressed())
            .sum();
        let mut settings = Vec::new();
        match tasks.cap {
            Cap::Splits => settings.push(("spark.sql.files.maxPartitionBytes", smaller(spark.max_partition_bytes))),
            Cap::Partitions | Cap::Merged => {
                if wanted > f64::from(self.cluster.shuffle_partitions()) {
                    settings.push((self.partitions_key(), wanted.to_string()));
                }
                // Else adaptive execution would merge them again.
                let merges = self
                    .cluster
                    .adaptive()
                    .filter(|it| it.coalesce && it.advisory_partition_size > read / wanted * 2.0);
                settings.extend(
                    merges.map(|_| ("spark.sql.adaptive.advisoryPartitionSizeInBytes", size_setting(read / wanted))),
                );
            }
            Cap::WholeFiles | Cap::Keys | Cap::Asked => {}
        }
        settings
    }

    /// The setting under which each task of a busy executor may have `each`.
    pub(super) fn more_memory(&self, each: Need) -> Option<Setting> {
        let heap = self.cluster.heap_for_tasks(each.high);
        Need::exactly(heap).setting().map(|size| (self.cluster.executor_memory_key(), size))
    }

    pub(super) fn partitions_key(&self) -> &'static str {
        match self.cluster.adaptive().filter(|it| it.coalesce).and_then(|it| it.initial_partitions) {
            Some(_) => "spark.sql.adaptive.coalescePartitions.initialPartitionNum",
            None => "spark.sql.shuffle.partitions",
        }
    }
}
