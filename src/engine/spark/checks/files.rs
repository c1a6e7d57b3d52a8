//! Tables that are written as, or read from, a great many small files.

use super::Inspector;
use crate::cardinality;
use crate::engine::risk::Risk;
use crate::engine::spark::physical::{PhysicalNode, PhysicalOp};
use crate::finding::{FindingCode, Verdict};
use crate::logical::plan::{Op, Scan};
use crate::units::{Bytes, Rows};

/// Twice what Spark charges for opening a file.
const SMALL_FILE: Bytes = Bytes(8.0 * Bytes::MIB.0);
const GOOD_FILE: Bytes = Bytes(128.0 * Bytes::MIB.0);
/// Small files are a fault from so many: where each task writes to every partition, and otherwise.
const MANY_SCATTERED: f64 = 500.0;
const MANY_FILES: f64 = 4000.0;
/// A partition with fewer files than this has nothing to gain from a shuffle.
const SCATTERED: f64 = 4.0;
/// So many partitions of one small file each are too fine.
const MANY_PARTITIONS: f64 = 10_000.0;

impl Inspector<'_> {
    pub(super) fn small_files(&self, step: &PhysicalNode) -> Option<Risk> {
        match (&step.action, &step.node.op) {
            (PhysicalOp::Write { files, partitions }, _) => self.written_files(step, *files, *partitions),
            (PhysicalOp::Scan(reading), Op::Scan(scan)) if step.passes >= 1.0 => {
                self.read_files(step, scan, reading.files)
            }
            _ => None,
        }
    }

    fn written_files(&self, step: &PhysicalNode, files: f64, partitions: f64) -> Option<Risk> {
        let (keys, size) = (step.node.op.keys(), step.rows * step.shape.stored());
        let is_scattered = files >= partitions * SCATTERED;
        let many = match (is_scattered, keys.is_empty()) {
            (true, false) => MANY_SCATTERED,
            (true, true) => MANY_FILES,
            (false, _) => MANY_PARTITIONS,
        };
        if files < many || size / files >= SMALL_FILE {
            return None;
        }
        let input = self.estimates.of(&step.node.inputs[0]);
        let hint = if self.cluster.adaptive().is_some() && self.cluster.spark_version >= (3, 2) {
            "REBALANCE"
        } else {
            "REPARTITION"
        };
        let (names, fewer) = (self.plan.columns.listed(keys.clone()), partitions.max((size / GOOD_FILE).ceil()));
        if keys.iter().any(|key| input.column(*key).is_guessed) {
            let message = format!(
                "how many files the write makes depends on the distinct values of `{names}`, which are guessed"
            );
            let advice =
                format!("declare them or upload the data; `/*+ {hint}({names}) */` keeps the files few in any case");
            return is_scattered.then(|| Risk::new(Verdict::Unknown, FindingCode::MissingStatistics, message, advice));
        }
        let advice = match (is_scattered, keys.is_empty()) {
            (false, _) => format!(
                "partition by something coarser than `{names}`, with at most {} values",
                Rows((size / GOOD_FILE).ceil())
            ),
            (true, true) => format!("add `/*+ REPARTITION({fewer}) */`, for files of {}", size / fewer),
            (true, false) => {
                format!("add `/*+ {hint}({names}) */`, for about {} files of {}", Rows(fewer), size / fewer)
            }
        };
        let cause = if is_scattered && !keys.is_empty() {
            format!(", since each task holds rows of many of its {} partitions", Rows(partitions))
        } else {
            String::new()
        };
        let message = format!(
            "{} makes {} files of {}{cause}; every reader pays for opening them",
            self.operator(step.node),
            Rows(files),
            size / files
        );
        Some(Risk::new(Verdict::Slow, FindingCode::SmallFiles, message, advice).sized(files))
    }

    fn read_files(&self, step: &PhysicalNode, scan: &Scan, files: f64) -> Option<Risk> {
        let (table, all_files) = (&scan.table, scan.table.files? as f64);
        let size = cardinality::table_extent(table).1;
        let partitions = scan.partition_count();
        let is_scattered = all_files >= partitions * SCATTERED;
        if files < if is_scattered { MANY_FILES } else { MANY_PARTITIONS } || size / all_files >= SMALL_FILE / 2.0 {
            return None;
        }
        let message = format!("{} opens {} files of {}", self.operator(step.node), Rows(files), size / all_files);
        let fewest = (size / GOOD_FILE).ceil();
        let advice = if is_scattered {
            format!(
                "compact the table to about {} files, and rebalance where it is written",
                Rows(fewest.max(partitions))
            )
        } else {
            format!("partition the table by something coarser, with at most {} values", Rows(fewest))
        };
        // It has no size, so that the write, which is the place to mend it, comes first.
        Some(Risk::new(Verdict::Slow, FindingCode::SmallFiles, message, advice))
    }
}
