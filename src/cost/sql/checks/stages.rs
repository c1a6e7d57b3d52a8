//! Stages whose work falls badly to their tasks: to one, to too few, to too many, or more to each than it can hold.

use super::{Inspector, NOTABLE_TIME};
use crate::cost::risk::{Need, Risk, size_setting};
use crate::finding::Verdict;
use crate::sql::physical::{Action, Cap, Stage, Step};
use crate::sql::plan::Op;
use crate::units::{Bytes, Rows, Seconds};

/// A task that needs less than this times its share spills too little to matter, if at all.
const TOLERATED: f64 = 1.25;
/// A fix aims at tasks that fill this share of their memory.
const FILL: f64 = 0.5;
/// Spark's own measure of a skewed partition, against the median.
const SKEW: f64 = 5.0;
/// A stage is narrow if it keeps no more than this share of the cores busy.
const NARROW: f64 = 0.25;
/// So many tasks with less than so much each do little but start, which matters from this share of the time.
const MANY_TASKS: f64 = 1000.0;
const TINY_TASK: Bytes = Bytes(512.0 * Bytes::KIB.0);
const STARTING_SHARE: f64 = 0.1;
/// Spark's shuffle writer can number no more.
const MOST_PARTITIONS: f64 = 16_777_216.0;

const ADAPTIVE: &str = "spark.sql.adaptive.enabled";
const SPLIT_SIZE: &str = "spark.sql.files.maxPartitionBytes";

/// A stage, as its tasks see it.
struct Load<'a> {
    stage: &'a Stage,
    /// Where its rows come from: the largest scan or shuffle.
    source: &'a Step<'a>,
    /// Of all that it reads, in memory.
    bytes: Bytes,
    /// What it sorts and groups, over all tasks.
    memory: Bytes,
    /// What one task may have.
    limit: Bytes,
    /// The time that it would save if all cores shared its work evenly.
    idle: Seconds,
}

impl Load<'_> {
    fn spills(&self, share: f64) -> bool {
        self.memory * share > self.limit * TOLERATED
    }
}

impl<'a> Inspector<'a> {
    pub(super) fn uneven_work(&self, stage: &'a Stage) -> Vec<Risk> {
        let (steps, tasks, slots) = (self.execution.steps_of(stage), stage.tasks, self.cluster.slots());
        let sources = steps
            .clone()
            .filter(|step| matches!(step.action, Action::Scan(_) | Action::ShuffleRead { .. } | Action::Union));
        let Some(source) = sources.clone().max_by(|a, b| size(a).0.total_cmp(&size(b).0)) else { return Vec::new() };
        let load = Load {
            stage,
            source,
            bytes: sources.map(size).sum(),
            memory: steps.map(Step::spillable).sum(),
            limit: tasks.memory(self.cluster),
            idle: self.time_in_tasks(stage) * (1.0 - 1.0 / (slots * tasks.critical_share(slots))),
        };
        let narrow = self.low_parallelism(&load);
        // More partitions would not help such a stage, so its spill says nothing new.
        let is_explained = narrow.is_some() && matches!(tasks.cap, Cap::Keys | Cap::Asked | Cap::WholeFiles);
        let spill = self.spill(&load).filter(|_| !is_explained);
        [self.skew(&load), narrow, spill, self.too_many_partitions(&load)].into_iter().flatten().collect()
    }

    fn skew(&self, load: &Load) -> Option<Risk> {
        let (tasks, version) = (load.stage.tasks, self.cluster.spark_version);
        let spills_alone = load.spills(tasks.largest_share()) && load.memory * tasks.hot_share > load.limit;
        if tasks.largest_share() < tasks.usual_share() * SKEW || !(spills_alone || self.is_notable(load.idle)) {
            return None;
        }
        let hot = self.execution.steps_of(load.stage).filter_map(|step| match &step.action {
            Action::ShuffleRead { keys, hot_share, .. } => Some((step, keys, *hot_share)),
            _ => None,
        });
        let (step, keys, share) = hot.max_by(|a, b| (size(a.0).0 * a.2).total_cmp(&(size(b.0).0 * b.2)))?;
        let is_null = keys.iter().all(|key| self.names.estimates.of(step.rows_of).column(*key).null_share >= share);
        let message = format!(
            "in {}, {:.0}% of the rows of {} have {} key, so one task gets {} and the others {} each; \
             more partitions do not help",
            self.operator(step.node),
            share * 100.0,
            self.tables(step.rows_of),
            if is_null { "a null" } else { "the same" },
            load.bytes * tasks.largest_share(),
            load.bytes * tasks.usual_share(),
        );
        let bytes = (load.bytes * tasks.largest_share()).0;
        if !matches!(step.node.op, Op::Join(_)) {
            let advice = "handle the rows of that key apart, or add a second key that spreads them";
            return Some(Risk::new(Verdict::Slow, "skewed_shuffle", message, advice).sized(bytes));
        }
        let advice = if is_null {
            "send the rows with a null key round the join, and add them back with `UNION ALL`"
        } else {
            "join the rows of that key apart, with the other side broadcast, and add them with `UNION ALL`; or salt the key"
        };
        let on = |key| (key, "true".to_owned());
        let splitting = match self.cluster.adaptive() {
            None => vec![on(ADAPTIVE)],
            Some(adaptive) if !adaptive.skew_join => vec![on("spark.sql.adaptive.skewJoin.enabled")],
            Some(_) => Vec::new(),
        };
        let and = |more: Vec<(&'static str, String)>| [splitting.clone(), more].concat();
        let sooner = vec![
            ("spark.sql.adaptive.skewJoin.skewedPartitionFactor", "2".to_owned()),
            ("spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes", "64m".to_owned()),
        ];
        let risk = Risk::new(Verdict::Slow, "skewed_join", message, advice).sized(bytes).or_set(splitting.clone());
        Some(
            risk.or_set((is_null && version >= (4, 3)).then(|| on("spark.sql.shuffle.spreadNullJoinKeys.enabled")))
                .or_set(and(vec![on("spark.sql.adaptive.forceOptimizeSkewedJoin")]))
                .or_set(and(sooner)),
        )
    }

    fn low_parallelism(&self, load: &Load) -> Option<Risk> {
        let (Load { source, stage, .. }, slots) = (load, self.cluster.slots());
        let (tasks, count) = (stage.tasks, stage.tasks.pieces.ceil());
        let window = self.execution.steps_of(stage).find(|step| {
            matches!((&step.action, &step.node.op), (Action::Window, Op::Window(window)) if window.partition.is_empty())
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
                (format!("{subject} has so few partitions"), format!("repartition its input into {slots}"))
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
        let risk = Risk::new(Verdict::Slow, "low_parallelism", message, advice).sized(load.idle.0);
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
        let risk = Risk::new(Verdict::Slow, "spill", message, advice).sized(each / shared);
        Some(
            risk.or_set(self.more_tasks(load.stage, each / shared / FILL))
                .or_set(self.more_memory(Need::exactly(each))),
        )
    }

    fn too_many_partitions(&self, load: &Load) -> Option<Risk> {
        let (tasks, slots) = (load.stage.tasks, self.cluster.slots());
        let starting = self.starting[load.stage.last_step()];
        let is_shuffle = matches!(load.source.action, Action::ShuffleRead { .. });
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
        let risk = Risk::new(Verdict::Slow, "too_many_partitions", message, format!("ask for {enough} partitions"))
            .sized(load.bytes.0);
        Some(if tasks.cap == Cap::Asked {
            risk
        } else {
            risk.or_set([merging]).or_set([(self.partitions_key(), enough.to_string())])
        })
    }

    /// The settings that give a stage `factor` times its tasks, if any do.
    pub(super) fn more_tasks(&self, stage: &Stage, factor: f64) -> Vec<(&'static str, String)> {
        let (tasks, slots, spark) = (stage.tasks, self.cluster.slots(), &self.cluster.spark);
        let wanted = ((tasks.pieces * factor / slots).ceil() * slots).min(MOST_PARTITIONS);
        let smaller = |size: Bytes| size_setting(size / factor);
        let read: Bytes = self
            .execution
            .steps_of(stage)
            .filter(|step| matches!(step.action, Action::ShuffleRead { .. }))
            .map(|step| step.rows * step.shape.compressed())
            .sum();
        let mut settings = Vec::new();
        match tasks.cap {
            Cap::Splits => settings.push((SPLIT_SIZE, smaller(spark.max_partition_bytes))),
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
    pub(super) fn more_memory(&self, each: Need) -> Option<(&'static str, String)> {
        let heap = self.cluster.heap_for_tasks(each.high);
        Need::exactly(heap).setting().map(|size| (self.cluster.executor_memory_key(), size))
    }

    fn partitions_key(&self) -> &'static str {
        match self.cluster.adaptive().filter(|it| it.coalesce).and_then(|it| it.initial_partitions) {
            Some(_) => "spark.sql.adaptive.coalescePartitions.initialPartitionNum",
            None => "spark.sql.shuffle.partitions",
        }
    }
}

fn size(step: &Step) -> Bytes {
    step.rows * step.shape.in_memory()
}
