//! The state of one Spark application, built up event by event.

use std::collections::{BTreeMap, BTreeSet};

use super::cluster::known_settings;
use super::events::{self, Properties, TaskMetrics};
use super::scans::{Metrics, Scan};
use crate::cluster::SparkConf;
use crate::import::json_lines::Line;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// The most executions, executors, jobs and metrics that are held, together.
const MAX_ENTRIES: usize = 2_000_000;
/// Past this, the oldest executions are dropped, so that the answer still fits into a request.
pub const MAX_PLAN_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Application {
    pub version: Option<String>,
    pub name: Option<String>,
    pub id: Option<String>,
    pub start: u64,
    pub properties: Properties,
    pub executions: BTreeMap<i64, Execution>,
    pub forgotten_queries: usize,
    pub metrics: Metrics,
    pub totals: Totals,
    pub cores: Option<u32>,
    /// The part of a heap that is for tasks and cache, as its JVM reported it.
    pub driver_unified_bytes: Option<f64>,
    pub executor_unified_bytes: Option<f64>,
    /// The most executors at one time.
    pub peak_executors: usize,
    pub plan_bytes: usize,
    executors: BTreeSet<String>,
    /// The time of the latest event that started or ended an executor or an execution, in milliseconds.
    now: u64,
    /// The lifetimes of all executors up to `now`, added up.
    executor_milliseconds: f64,
    /// The execution of each running job.
    jobs: BTreeMap<i64, i64>,
}

#[derive(Default)]
pub struct Execution {
    /// A time in milliseconds.
    pub start: u64,
    pub end: Option<u64>,
    /// The last physical plan that was logged, which has AQE's changes.
    pub plan: String,
    pub scans: Vec<Scan>,
    /// The join operators of the plan that ran.
    pub joins: Vec<&'static str>,
    /// The settings in which it differed from the application.
    pub conf: SparkConf,
    /// The executors that it had, on average over its time. Under dynamic allocation they come and go meanwhile.
    pub executors: Option<u32>,
    pub has_failed: bool,
    /// The application's `now` and `executor_milliseconds` when it started.
    logged_start: u64,
    executor_milliseconds_before: f64,
    root: Option<i64>,
    has_jobs: bool,
    has_jobs_beneath: bool,
}

/// Counts the stages that ran, and the tasks that succeeded.
#[derive(Default)]
pub struct Totals {
    pub executions: usize,
    pub jobs: usize,
    pub stages: usize,
    pub tasks: usize,
    pub metrics: TaskMetrics,
}

impl Execution {
    /// Whether it ran jobs of its own. Many executions only define a view, or only wrap other executions.
    pub fn is_query(&self) -> bool {
        self.has_jobs && !self.has_jobs_beneath
    }
}

impl Application {
    pub fn apply(&mut self, kind: &str, line: &Line, cancel: &Cancel) -> Result<(), Refusal> {
        match kind {
            _ if events::HEADERS.contains(&kind) => self.version = line.read::<events::LogStart>()?.version,
            "ApplicationStart" => {
                let events::ApplicationStart { name, id, time } = line.read()?;
                (self.name, self.id, self.start) = (name, id, time);
            }
            "EnvironmentUpdate" => self.properties = line.read::<events::Environment>()?.properties,
            "ExecutorAdded" => self.add_executor(line.read()?),
            "ExecutorRemoved" => {
                let executor: events::Executor = line.read()?;
                self.advance_to(executor.time);
                self.executors.remove(&executor.id);
            }
            "BlockManagerAdded" => match line.read::<events::BlockManager>()? {
                added if added.executor.id == "driver" => self.driver_unified_bytes = added.unified_bytes,
                added => self.executor_unified_bytes = added.unified_bytes,
            },
            "SQLExecutionStart" => self.start(line.read()?, cancel)?,
            "SQLAdaptiveExecutionUpdate" => self.replan(line.read()?, cancel)?,
            "SQLExecutionEnd" => self.end(line.read()?),
            "DriverAccumUpdates" => {
                line.read::<events::Sql>()?
                    .accum_updates
                    .into_iter()
                    .for_each(|(id, it)| self.metrics.set(id, it as f64));
            }
            "JobStart" => self.start_job(line.read()?),
            "JobEnd" => {
                let job: events::Job = line.read()?;
                if let Some(execution) = self.jobs.remove(&job.id).and_then(|id| self.executions.get_mut(&id)) {
                    execution.has_failed |= execution.end.is_none() && job.result["Result"] == "JobFailed";
                }
            }
            "StageCompleted" => self.end_stage(line.read::<events::StageCompleted>()?.stage),
            "TaskEnd" => self.totals.add_task(line.read()?),
            _ => {}
        }
        if self.executions.len() + self.executors.len() + self.jobs.len() + self.metrics.len() > MAX_ENTRIES {
            return Err(Refusal::too_large(
                "file_too_complex",
                "the log has too many queries; send fewer of its parts",
            ));
        }
        Ok(())
    }

    fn advance_to(&mut self, time: u64) {
        self.executor_milliseconds += time.saturating_sub(self.now) as f64 * self.executors.len() as f64;
        self.now = self.now.max(time);
    }

    fn add_executor(&mut self, executor: events::Executor) {
        self.advance_to(executor.time);
        self.executors.insert(executor.id);
        self.cores = executor.info.map(|info| info.cores).filter(|cores| *cores > 0).or(self.cores);
        self.peak_executors = self.peak_executors.max(self.executors.len());
    }

    fn start(&mut self, event: events::Sql, cancel: &Cancel) -> Result<(), Refusal> {
        let (id, start) = (event.execution_id, event.time.unwrap_or_default());
        self.advance_to(start);
        self.executions.entry(id).or_insert(Execution {
            start,
            root: event.root_execution_id.filter(|root| *root != id),
            conf: event.modified_configs.as_ref().map(known_settings).unwrap_or_default(),
            logged_start: self.now,
            executor_milliseconds_before: self.executor_milliseconds,
            ..Execution::default()
        });
        self.totals.executions += 1;
        self.replan(event, cancel)
    }

    fn replan(&mut self, event: events::Sql, cancel: &Cancel) -> Result<(), Refusal> {
        let Some(execution) = self.executions.get_mut(&event.execution_id) else { return Ok(()) };
        // In a later plan, a cache that this execution has filled looks like one that it only read.
        if let Some(plan) = event.physical_plan_description.filter(|_| !execution.plan.contains("InMemoryRelation")) {
            self.plan_bytes = self.plan_bytes - execution.plan.len() + plan.len();
            execution.plan = plan;
        }
        if let Some(tree) = event.spark_plan_info {
            execution.joins = self.metrics.watch(tree, &mut execution.scans, cancel)?;
        }
        while self.plan_bytes > MAX_PLAN_BYTES
            && let Some((_, oldest)) = self.executions.pop_first()
        {
            self.plan_bytes -= oldest.plan.len();
            self.forgotten_queries += usize::from(oldest.is_query());
        }
        Ok(())
    }

    fn end(&mut self, event: events::Sql) {
        self.advance_to(event.time.unwrap_or_default());
        let Some(execution) = self.executions.get_mut(&event.execution_id) else { return };
        execution.end = event.time;
        // Events of different threads may be logged a little out of order, so both ends are those of `now`.
        let had = self.executor_milliseconds - execution.executor_milliseconds_before;
        let mean = had / self.now.saturating_sub(execution.logged_start) as f64;
        execution.executors =
            Some((if mean.is_finite() { mean.round() as u32 } else { self.executors.len() as u32 }).max(1));
        // AQE may cancel a job that it no longer needs, so a failed job counts only if Spark logs no `errorMessage`.
        execution.has_failed = event.error_message.map_or(execution.has_failed, |error| !error.is_empty());
        if !execution.is_query() {
            self.plan_bytes -= std::mem::take(&mut execution.plan).len();
        }
    }

    fn start_job(&mut self, job: events::Job) {
        self.totals.jobs += 1;
        let Some(id) = job.properties.and_then(|properties| properties.execution_id?.parse().ok()) else { return };
        let Some(execution) = self.executions.get_mut(&id) else { return };
        execution.has_jobs = true;
        self.jobs.insert(job.id, id);
        if let Some(root) = execution.root.and_then(|root| self.executions.get_mut(&root)) {
            root.has_jobs_beneath = true;
        }
    }

    fn end_stage(&mut self, stage: events::Stage) {
        self.totals.stages += usize::from(stage.attempt == 0);
        for events::Accumulable { id, value } in stage.accumulables {
            if let Some(total) = value.as_f64().or_else(|| value.as_str()?.parse().ok()) {
                self.metrics.set(id, total);
            }
        }
    }
}

impl Totals {
    fn add_task(&mut self, task: events::TaskEnd) {
        let Some(task) = task.metrics.filter(|_| task.reason["Reason"] == "Success") else { return };
        let all = &mut self.metrics;
        self.tasks += 1;
        all.milliseconds += task.milliseconds;
        all.peak_bytes = all.peak_bytes.max(task.peak_bytes);
        all.spilled_bytes += task.spilled_bytes;
        all.input.rows += task.input.rows;
        all.input.bytes += task.input.bytes;
        all.shuffled.bytes += task.shuffled.bytes;
    }
}
