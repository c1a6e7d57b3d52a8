//! A workflow as users post it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

use super::check::{checked_name, each, inside, invalid};
use super::cluster::ClusterChoice;
use super::extent;
use super::json::{self, Map};
use super::plan::PlanAnswer;
use super::scheduling::SchedulingBody;
use super::scope::{self, Moment, checked_database};
use super::table::DeclaredTable;
use super::task::TaskBody;
use crate::advice;
use crate::cancel::Cancel;
use crate::cluster::Cluster;
use crate::engine::Model;
use crate::engine::spark::Detail;
use crate::feedback::{Scale, TaskRecord};
use crate::finding::FindingCode;
use crate::limits::Limits;
use crate::planner::{self, Context, Problem, Scheduler};
use crate::refusal::{Refusal, RefusalKind};
use crate::schedule::TaskId;
use crate::stats::TableName;
use crate::workflow::{self, SqlReader, Task, Workflow};

/// Up to this much SQL in all, a workflow keeps its syntax trees.
const KEPT_SQL_BYTES: usize = 256 << 10;

/// Tasks, the tables that they read, and how to schedule them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "name": "daily-revenue",
    "tables": {"orders": {"rows": 15000000, "size_bytes": "600m", "columns": [
        {"name": "customer_id", "type": "bigint", "distinct": 1000000},
        {"name": "total", "type": "double"}
    ]}},
    "tasks": [
        {"id": "spend", "sql": "SELECT customer_id, sum(total) AS spent FROM orders GROUP BY customer_id"},
        {"id": "segments", "platform": "auto", "depends_on": ["spend"], "ml": {"algorithm": "kmeans", "params": {"k": 8}}},
        {"id": "report", "depends_on": ["segments"], "cost": {"seconds": 4, "output_bytes": "1m"}}
    ],
    "scheduling": {"objective": "memory"}
})))]
pub struct WorkflowRequest {
    /// Under this name, observations of its tasks feed its next plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Where a table's name is looked up first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterChoice>,
    /// Tables for this request only. They hide stored ones.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Option<BTreeMap<String, DeclaredTable>>)]
    pub tables: Map<DeclaredTable>,
    /// Values for `:name` and `${name}` in SQL.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Option<Object>)]
    pub parameters: Map<Json>,
    /// Fixes `current_date()` and `current_timestamp()`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Moment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Model>,
    #[schema(min_items = 1)]
    pub tasks: Vec<TaskBody>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduling: Option<SchedulingBody>,
}

impl Serialize for Moment {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::or(Some(*self), chrono::DateTime::UNIX_EPOCH).serialize(serializer)
    }
}

/// A request whose tasks are read, and whose names have yet to meet the stored tables.
pub struct ParsedWorkflow<'a> {
    request: &'a WorkflowRequest,
    database: Option<&'a str>,
    tasks: Arc<[Task]>,
}

impl WorkflowRequest {
    pub fn read(body: &[u8], limits: Limits) -> Result<Self, Refusal> {
        extent::check_workflow(body, limits)?;
        json::read(body)
    }

    /// For a stored request, whose waivers may be misspelt. Such a waiver never had an effect.
    pub fn without_unknown_waivers(mut self) -> Self {
        for waivers in self.tasks.iter_mut().filter_map(|task| task.waive.as_mut()) {
            waivers.retain(|waiver| FindingCode::named(&waiver.code).is_some());
        }
        self
    }

    pub fn parse(&self, limits: Limits, cancel: &Cancel) -> Result<ParsedWorkflow<'_>, Refusal> {
        if self.tasks.is_empty() {
            return Err(invalid("tasks", "a workflow needs at least one task"));
        }
        self.check_extent(limits)?;
        let parameters = scope::parameters(&self.parameters)?;
        // With parameters, the length of a text does not tell the size of its tree.
        let keeps_trees =
            parameters.is_empty() && self.tasks.iter().map(TaskBody::query_bytes).sum::<usize>() <= KEPT_SQL_BYTES;
        let reader = Arc::new(SqlReader { parameters, limits, keeps_trees });
        let tasks = self.each_task(|body| cancel.check().and_then(|()| body.to_task(&reader)))?;
        Ok(ParsedWorkflow { request: self, database: checked_database(&self.database)?, tasks: tasks.into() })
    }

    /// The limits that can be checked by counting.
    pub fn check_extent(&self, limits: Limits) -> Result<(), Refusal> {
        let edges = self.tasks.iter().map(TaskBody::stated_edges).sum();
        extent::check(self.tasks.len(), edges, limits)?;
        scope::check_widths(&self.tables, limits)?;
        let output = |body: &TaskBody| body.output.as_ref().map_or(Ok(()), |table| table.check_width(limits));
        self.each_task(|body| inside("output", output(body))).map(drop)
    }

    /// The tasks, by index, whose SQL names what their inputs lack. Any other fault is refused.
    pub fn unbound(&self, context: &Context) -> Result<Vec<(usize, Refusal)>, Refusal> {
        planner::unbound(
            &self.parse(context.limits, context.cancel)?.to_problem(context)?,
            context.cluster,
            context.cancel,
        )
    }

    /// For each run of one of its tasks, how large that task is today on `cluster`, if that can be told.
    pub fn scales_of(
        &self,
        runs: &[&TaskRecord],
        cluster: Result<Cluster, Refusal>,
        context: &Context,
    ) -> Result<Vec<Option<Scale>>, Refusal> {
        let scales = cluster.and_then(|cluster| {
            self.parse(context.limits, context.cancel)?.scales_of(runs, &Context { cluster: &cluster, ..*context })
        });
        match scales {
            // The runs took place even if their workflow no longer checks, as when one of its tables is gone.
            Err(refusal) if refusal.kind != RefusalKind::Cancelled => Ok(vec![None; runs.len()]),
            scales => scales,
        }
    }

    /// Each of the runs that were posted before this workflow, with the scale that it has here. `None` if it has none.
    pub fn scale_earlier(&self, runs: &[TaskRecord], context: &Context) -> Result<Vec<Option<TaskRecord>>, Refusal> {
        let mut scaled = Vec::new();
        for alike in runs.chunk_by(|a, b| a.executors == b.executors) {
            let base = alike[0].executors.map_or_else(|| context.cluster.clone(), |it| it.in_place_of(context.cluster));
            let cluster = ClusterChoice::resolve(self.cluster.as_ref(), base);
            let scales = self.scales_of(&alike.iter().collect::<Vec<_>>(), cluster, context)?;
            scaled.extend(alike.iter().zip(scales).map(|(run, scale)| {
                // The tables may have grown since the run.
                let scale = scale.filter(|scale| !run.is_far_below(scale))?;
                Some(TaskRecord { scale: Some(scale), ..run.clone() })
            }));
        }
        Ok(scaled)
    }

    fn each_task<T>(&self, read: impl Fn(&TaskBody) -> Result<T, Refusal>) -> Result<Vec<T>, Refusal> {
        inside("tasks", each(&self.tasks, |body| read(body).map_err(|refusal| refusal.about_tasks([&body.id]))))
    }
}

impl ParsedWorkflow<'_> {
    /// Every stored table that the request may mean.
    pub fn table_names(&self) -> BTreeSet<TableName> {
        workflow::table_names(&self.tasks, self.database)
    }

    /// Refuses all that can be refused without estimating.
    pub fn check(&self, context: &Context) -> Result<(), Refusal> {
        planner::check(&self.to_problem(context)?, context.cluster, context.cancel)
    }

    pub fn plan(&self, context: &Context) -> Result<PlanAnswer, Refusal> {
        let problem = self.to_problem(context)?;
        let scheduler = self.request.scheduling.as_ref().and_then(|it| it.scheduler).unwrap_or_default();
        let analyzed = planner::analyze(&problem, context.history, context.cache, context.cancel)?;
        let costs = analyzed.cost(context.cluster, context.history, Detail::Operators)?;
        drop(analyzed);
        let schedule = Scheduler::default().schedule(&costs, context.cancel)?;
        let report = advice::review(&costs, &schedule)?;
        Ok(PlanAnswer::new(costs, &schedule, report, scheduler))
    }

    /// How large each task is today, by its id.
    pub fn scales(&self, context: &Context) -> Result<HashMap<String, Scale>, Refusal> {
        let all: Vec<TaskId> = (0..self.tasks.len()).collect();
        let scales = planner::scales(&self.to_problem(context)?, &all, context)?;
        Ok(self.tasks.iter().zip(scales).filter_map(|(task, scale)| Some((task.id.to_string(), scale?))).collect())
    }

    /// For each run, how large its task is today. `None` where the run is not of this workflow's task and SQL.
    fn scales_of(&self, runs: &[&TaskRecord], context: &Context) -> Result<Vec<Option<Scale>>, Refusal> {
        let database = self.database.map(str::to_lowercase);
        let ids: HashMap<&str, TaskId> = self.tasks.iter().map(|task| &*task.id).zip(0..).collect();
        let task_of = |run: &&TaskRecord| {
            let id = *ids.get(run.task.as_str()).filter(|_| run.database.is_none() || run.database == database)?;
            run.sql_digest.zip(self.tasks[id].sql_digest()).is_none_or(|(ran, own)| ran == own).then_some(id)
        };
        let tasks: Vec<Option<TaskId>> = runs.iter().map(task_of).collect();
        let wanted: Vec<TaskId> = tasks.iter().flatten().copied().collect();
        let scales = planner::scales(&self.to_problem(context)?, &wanted, context)?;
        Ok(tasks.into_iter().map(|id| scales[id?].clone()).collect())
    }

    pub(super) fn to_problem(&self, context: &Context) -> Result<Problem, Refusal> {
        let request = self.request;
        let name = request.name.as_deref().map(|name| checked_name(name, "name")).transpose()?.map(str::to_owned);
        let scheduling = request.scheduling.as_ref().unwrap_or(&SchedulingBody::default()).to_scheduling();
        let scheduling = scheduling.map_err(|refusal| refusal.within("scheduling"))?;
        let scope = scope::scope(context.catalog, &request.database, &request.tables)?;
        Ok(Problem {
            name,
            database: scope.database().map(str::to_owned),
            workflow: Workflow::new(Arc::clone(&self.tasks), &scope, context.limits, context.cancel)?
                .with_overwrite_mode_of(context.cluster),
            as_of: Moment::or(request.as_of, context.now),
            model: request.model.unwrap_or_default(),
            scheduling,
        })
    }
}
