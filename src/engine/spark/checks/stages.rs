//! Stages whose work falls badly to their tasks: to one, to too few, to too many, or more to each than it can hold.

use super::{Inspector, NOTABLE_TIME};
use crate::engine::risk::{Need, Risk};
use crate::engine::spark::physical::{Cap, PhysicalNode, PhysicalOp, Stage};
use crate::finding::{FindingCode, Verdict};
use crate::logical::plan::Op;
use crate::units::{Bytes, Rows, Seconds};

/// A task that needs less than this times its share spills too little to matter, if at all.
const TOLERATED: f64 = 1.25;
/// A fix aims at tasks that fill this share of their memory.
const FILL: f64 = 0.5;
/// A stage is narrow if it keeps no more than this share of the cores busy.
const NARROW: f64 = 0.25;
/// So many tasks with less than so much each do little but start, which matters from this share of the time.
const MANY_TASKS: f64 = 1000.0;
const TINY_TASK: Bytes = Bytes(512.0 * Bytes::KIB.0);
const STARTING_SHARE: f64 = 0.1;

pub const ADAPTIVE: &str = "spark.sql.adaptive.enabled";

/// A stage, as its tasks see it.
pub struct Load<'a> {
    pub stage: &'a Stage,
    /// Where its rows come from: the largest scan or shuffle.
    source: &'a PhysicalNode<'a>,
    /// Of all that it reads, in memory.
    pub bytes: Bytes,
    /// What it sorts and groups, over all tasks.
    pub memory: Bytes,
    /// What one task may have.
    pub limit: Bytes,
    /// The time that it would save if all cores shared its work evenly.
    pub idle: Seconds,
}

impl Load<'_> {
    pub fn spills(&self, share: f64) -> bool {
        self.memory * share > self.limit * TOLERATED
    }
}

impl<'a> Inspector<'a> {
    pub(super) fn uneven_work(&self, stage: &'a Stage) -> Vec<Risk> {
        let (steps, tasks, slots) = (self.execution.steps_of(stage), stage.tasks, self.cluster.slots());
        let sources = steps.clone().filter(|step| {
            matches!(step.action, PhysicalOp::Scan(_) | PhysicalOp::ShuffleRead { .. } | PhysicalOp::Union)
        });
        let Some(source) = sources.clone().max_by(|a, b| a.size_in_memory().0.total_cmp(&b.size_in_memory().0)) else {
            return Vec::new();
        };
        let load = Load {
            stage,
            source,
            bytes: sources.map(PhysicalNode::size_in_memory).sum(),
            memory: steps.map(PhysicalNode::spillable).sum(),
            limit: tasks.memory(self.cluster),
            idle: self.time_in_tasks(stage) * (1.0 - 1.0 / (slots * tasks.critical_share(slots))),
        };
        let narrow = self.low_parallelism(&load);
        // More partitions would not help such a stage, so its spill says nothing new.
        let is_explained = narrow.is_some() && matches!(tasks.cap, Cap::Keys | Cap::Asked | Cap::WholeFiles);
        let spill = self.spill(&load).filter(|_| !is_explained);
        [self.skew(&load), narrow, spill, self.too_many_partitions(&load)].into_iter().flatten().collect()
    }

    fn low_parallelism(&self, load: &Load) -> Option<Risk> {
        let (Load { source, stage, .. }, slots) = (load, self.cluster.slots());
        let (tasks, count) = (stage.tasks, stage.tasks.pieces.ceil());
        let window = self.execution.steps_of(stage).find(|step| {
            matches!((&step.action, &step.node.op), (PhysicalOp::Window, Op::Window(window)) if window.partition.is_empty())
        });
        // Of rows that were never counted, the SQL alone tells that one task gets them all.
        let is_unbounded = window.is_some_and(|window| self.bounds.is_blind(window.node));
        let is_slow = self.is_notable(load.idle) || load.spills(tasks.usual_share()) || is_unbounded;
        if count > (slots * NARROW).max(1.0) || slots < 2.0 || !is_slow {
            return None;
        }
        let (subject, fewer) = (self.operator(source.node), slots / tasks.pieces);
        let (cause, advice) = match (tasks.cap, &source.node.op) {
            _ if window.is_some() => (
                "a window has no `PARTITION BY`".to_owned(),
                "give it one, or take `monotonically_increasing_id()` if the numbers need only be unique \
                 (both change the result); compute a total apart, and join it back"
                    .to_owned(),
            ),
            (Cap::Asked, Op::Limit { .. } | Op::Sort { .. }) => (
                "a limit gathers its rows in one place".to_owned(),
                "filter or sample instead (which changes the result), or repartition after the limit".to_owned(),
            ),
            (Cap::Asked, Op::Aggregate(_)) => (
                format!("{subject} has no keys"),
                "group by a key, or use an approximate aggregate (both change the result)".to_owned(),
            ),
            (Cap::Asked, _) => (
                "the query asks for that number of partitions".to_owned(),
                format!(
                    "ask for {slots} or more; `REPARTITION` in place of `COALESCE` keeps the work before it parallel"
                ),
            ),
            (Cap::Keys, _) => {
                (format!("{subject} has few distinct keys"), "add a finer key, or salt this one".to_owned())
            }
            (Cap::WholeFiles, _) => (
                format!("compressed text cannot be split, and {} has few files", self.tables(source.node)),
                format!("store it as Parquet, or as {slots} files or more"),
            ),
            (Cap::Partitions, _) => {
                (format!("{subject} has too few partitions"), format!("repartition its input into {slots}"))
            }
            (Cap::Splits | Cap::Merged, _) => (
                format!("the input of {subject} is small for the work done on it"),
                format!("add `/*+ REPARTITION({slots}) */` before that work"),
            ),
        };
        let spill = tasks.spill(load.memory, self.cluster);
        let message = format!(
            "{cause}, so {} {} rows ({}){} while {} of {slots} cores wait, which costs {}",
            if count == 1.0 { "one task takes".to_owned() } else { format!("{count} tasks take") },
            source.rows,
            load.bytes,
            if spill > Bytes::ZERO { format!(", with a spill of {spill},") } else { String::new() },
            slots - count,
            load.idle,
        );
        let risk = Risk::new(Verdict::Slow, FindingCode::LowParallelism, message, advice).sized(load.idle.0);
        Some(if window.is_some() {
            risk
        } else {
            risk.or_set(self.more_tasks(load.stage, fewer.max(load.memory / tasks.pieces / load.limit / FILL)))
        })
    }

    fn spill(&self, load: &Load) -> Option<Risk> {
        let tasks = load.stage.tasks;
        if !load.spills(tasks.usual_share()) {
            return None;
        }
        let largest = self.execution.steps_of(load.stage).max_by(|a, b| a.spillable().0.total_cmp(&b.spillable().0))?;
        let (each, shared) = (load.memory * tasks.usual_share(), self.cluster.task_memory());
        let message = format!(
            "each of the {} tasks of {} needs {each} and may have {}, so {} is spilled to disk",
            Rows(tasks.pieces.ceil()),
            self.operator(largest.node),
            load.limit,
            tasks.spill(load.memory, self.cluster),
        );
        let advice = match tasks.cap {
            Cap::Keys => "add a finer key, or carry fewer columns through it".to_owned(),
            _ => format!(
                "repartition its input into {} or more, or carry fewer columns through it",
                Rows((load.memory / shared).ceil())
            ),
        };
        let risk = Risk::new(Verdict::Slow, FindingCode::Spill, message, advice).sized(each / shared);
        Some(
            risk.or_set(self.more_tasks(load.stage, each / shared / FILL))
                .or_set(self.more_memory(Need::exactly(each))),
        )
    }

    fn too_many_partitions(&self, load: &Load) -> Option<Risk> {
        let (tasks, slots) = (load.stage.tasks, self.cluster.slots());
        let starting = self.starting[load.stage.last_step()];
        let is_shuffle = matches!(load.source.action, PhysicalOp::ShuffleRead { .. });
        let is_wasteful =
            load.bytes / tasks.count < TINY_TASK && starting >= NOTABLE_TIME.min(self.total * STARTING_SHARE);
        if !is_shuffle || tasks.count < MANY_TASKS.max(4.0 * slots) || !is_wasteful {
            return None;
        }
        let message = format!(
            "{} runs {} tasks of {} each; merely starting them takes {starting} of the query's {}",
            self.operator(load.source.node),
            Rows(tasks.count),
            load.bytes / tasks.count,
            self.total,
        );
        let enough = ((load.bytes / (Bytes::MIB * 64.0)) / slots).ceil().max(1.0) * slots;
        let merging = match self.cluster.adaptive() {
            None => (ADAPTIVE, "true".to_owned()),
            Some(_) => ("spark.sql.adaptive.coalescePartitions.enabled", "true".to_owned()),
        };
        let risk =
            Risk::new(Verdict::Slow, FindingCode::TooManyPartitions, message, format!("ask for {enough} partitions"))
                .sized(load.bytes.0);
        Some(if tasks.cap == Cap::Asked {
            risk
        } else {
            risk.or_set([merging]).or_set([(self.partitions_key(), enough.to_string())])
        })
    }
}
