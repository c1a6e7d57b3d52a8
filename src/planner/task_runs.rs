//! What a task's earlier runs say about its next one. This is all that is known of opaque code.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Problem;
use crate::cost::sql::{Evidence, EvidenceSource};
use crate::learn::{self, Accuracy, Miss};
use crate::units::{Bytes, Rows, Seconds, TimeRange};
use crate::workflow::{Platform, Task};

/// The runs of a task that count.
const RECENT: usize = 16;
/// The runs whose median gives the size of the output.
const LATEST: usize = 3;
/// Of the logarithm of a task's time, before its runs show better.
const SPREAD: f64 = 0.25;
/// Keeps the logarithm of a time of 0 finite.
const SHORTEST: f64 = 1e-6;

/// One run of a named workflow's task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskRecord {
    pub workflow: String,
    pub task: String,
    /// In lower case. `None` stands for every database.
    pub database: Option<String>,
    pub platform: Option<String>,
    pub seconds: Seconds,
    pub rows: Option<Rows>,
    pub output_bytes: Option<Bytes>,
    /// `None` if the workflow was not stored: the run then counts as it is.
    pub scale: Option<Scale>,
}

/// How large a task is by the statistics and the cluster of one moment. A run is carried to another day by the ratio.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scale {
    /// What the untaught models say, by platform.
    pub(super) seconds: BTreeMap<String, Seconds>,
    pub(super) input_rows: Rows,
    pub(super) rows: Option<Rows>,
    pub(super) output_bytes: Option<Bytes>,
}

/// By workflow and task, oldest first.
#[derive(Debug, Default)]
pub struct TaskHistory(BTreeMap<String, BTreeMap<String, Vec<TaskRecord>>>);

/// The recent runs of one task, oldest first, and its scale today.
pub struct Runs<'a> {
    records: Vec<&'a TaskRecord>,
    today: Option<&'a Scale>,
}

/// A platform on which a task may run, and what the models say of it.
type Modelled<'a> = (Option<&'a str>, Option<(TimeRange, Evidence)>);

impl TaskHistory {
    pub fn add(&mut self, record: &TaskRecord) {
        self.0.entry(record.workflow.clone()).or_default().entry(record.task.clone()).or_default().push(record.clone());
    }

    pub fn needs_scales(&self, workflow: &str) -> bool {
        self.0.get(workflow).is_some_and(|tasks| tasks.values().flatten().any(|record| record.scale.is_some()))
    }

    pub fn runs<'a>(&'a self, problem: &Problem, task: &Task, today: Option<&'a Scale>) -> Runs<'a> {
        let all = problem.name.as_ref().and_then(|name| self.0.get(name)?.get(&*task.id));
        // A view's step is not the work of its query.
        let all = all.filter(|_| !task.delivery.is_view()).map(Vec::as_slice).unwrap_or_default();
        Runs::new(all, problem.database.as_deref(), today)
    }

    /// Each run against what the runs before it foretold.
    pub fn accuracy(&self) -> Accuracy {
        let miss = |earlier: &[TaskRecord], run: &TaskRecord| {
            let runs = Runs::new(earlier, run.database.as_deref(), run.scale.as_ref());
            let (time, _) = runs.time(run.platform.as_deref(), &[])?;
            Some(Miss {
                error: (run.seconds.0.max(SHORTEST) / time.expected.0).ln(),
                actual: run.seconds,
                weight: 1.0,
                job: 0,
            })
        };
        let tasks = || self.0.values().flat_map(BTreeMap::values);
        let misses = tasks().flat_map(|runs| (1..runs.len()).filter_map(move |run| miss(&runs[..run], &runs[run])));
        Accuracy { observations: tasks().map(Vec::len).sum(), ..Accuracy::of(&misses.collect::<Vec<_>>()) }
    }
}

impl<'a> Runs<'a> {
    fn new(all: &'a [TaskRecord], database: Option<&str>, today: Option<&'a Scale>) -> Self {
        let in_database = |record: &&TaskRecord| record.database.is_none() || record.database.as_deref() == database;
        let mut records: Vec<_> = all.iter().rev().filter(in_database).take(RECENT).collect();
        records.reverse();
        Self { records, today }
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The time on `platform`, which is one of the task's `options`.
    pub fn time(&self, platform: Option<&str>, options: &[Modelled]) -> Option<(TimeRange, Evidence)> {
        let key = platform.unwrap_or(Platform::ANY);
        let modelled = |scale: &Scale| scale.seconds.get(key).map(|seconds| seconds.0);
        let ran_there = |record: &&&TaskRecord| {
            let ran_on = record.platform.as_deref().or_else(|| likeliest(options, record.seconds));
            platform.is_none() || ran_on.is_none() || ran_on == platform
        };
        let logarithm = |record: &&TaskRecord| (record.seconds.0 * self.growth(record, modelled)).max(SHORTEST).ln();
        let times: Vec<f64> = self.records.iter().filter(ran_there).map(logarithm).collect();

        // The runs are measured against one another: however far the models are from them, they are believed.
        let middle = median(times.iter().copied())?;
        let level = learn::own_level(&times.iter().map(|time| time - middle).collect::<Vec<_>>(), SPREAD)?;
        let time = learn::interval(Seconds((middle + level.shift).exp()), level.spread);
        Some((time, Evidence { source: EvidenceSource::OwnRuns, runs: times.len() }))
    }

    pub fn rows(&self) -> Option<Rows> {
        self.latest(|record| Some(record.rows?.0), |scale| Some(scale.rows?.0)).map(Rows)
    }

    pub fn output(&self) -> Option<Bytes> {
        self.latest(|record| Some(record.output_bytes?.0), |scale| Some(scale.output_bytes?.0)).map(Bytes)
    }

    fn latest(&self, observed: fn(&TaskRecord) -> Option<f64>, modelled: fn(&Scale) -> Option<f64>) -> Option<f64> {
        let carried = |record: &&TaskRecord| Some(observed(record)? * self.growth(record, modelled));
        median(self.records.iter().rev().filter_map(carried).take(LATEST))
    }

    /// How much a figure has grown since a run: as the models say or, where they are silent, as its input has.
    fn growth(&self, record: &TaskRecord, modelled: impl Fn(&Scale) -> Option<f64>) -> f64 {
        let (Some(then), Some(today)) = (&record.scale, self.today) else { return 1.0 };
        let ratio = |(then, today): (f64, f64)| (then > 0.0 && today > 0.0).then(|| today / then);
        let of_input = || ratio((then.input_rows.0, today.input_rows.whole() as f64));
        modelled(then).zip(modelled(today)).and_then(ratio).or_else(of_input).unwrap_or(1.0)
    }
}

/// Where a run that does not say so took place: on the platform whose estimate is nearest.
fn likeliest<'a>(options: &[Modelled<'a>], seconds: Seconds) -> Option<&'a str> {
    let distance =
        |(platform, time): &Modelled<'a>| Some(((*platform)?, (time.as_ref()?.0.expected / seconds).ln().abs()));
    options.iter().filter_map(distance).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(platform, _)| platform)
}

/// Of an even number, the lower of the middle two: absurd runs are more often too long than too short.
fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len().checked_sub(1)? / 2).copied()
}
