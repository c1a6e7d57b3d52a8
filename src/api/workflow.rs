//! A workflow as users post it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value as Json;
use utoipa::ToSchema;

use super::cluster::ClusterChoice;
use super::json::Map;
use super::plan::PlanAnswer;
use super::scheduling::SchedulingBody;
use super::scope::{self, Moment, checked_database, checked_name};
use super::table::DeclaredTable;
use super::task::TaskBody;
use crate::cancel::Cancel;
use crate::cost::Model;
use crate::planner::{self, Context, Problem, Scale};
use crate::refusal::Refusal;
use crate::stats::TableName;
use crate::workflow::{self, Task, Workflow};

const MOST_TASKS: usize = 1_000_000;

/// Tasks, the tables that they read, and how to schedule them.
#[derive(Clone, Debug, Deserialize, ToSchema)]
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
    pub name: Option<String>,
    /// Where a table's name is looked up first.
    pub database: Option<String>,
    pub cluster: Option<ClusterChoice>,
    /// Tables for this request only. They hide stored ones.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, DeclaredTable>)]
    pub tables: Map<DeclaredTable>,
    /// Values for `:name` and `${name}` in SQL.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub parameters: Map<Json>,
    /// Fixes `current_date()` and `current_timestamp()`.
    pub as_of: Option<Moment>,
    pub model: Option<Model>,
    #[schema(min_items = 1, max_items = 1_000_000)]
    pub tasks: Vec<TaskBody>,
    pub scheduling: Option<SchedulingBody>,
}

impl WorkflowRequest {
    /// Every stored table that the request may mean.
    pub fn table_names(&self) -> Result<BTreeSet<TableName>, Refusal> {
        Ok(workflow::table_names(&self.to_tasks(&Cancel::default())?, checked_database(&self.database)?))
    }

    /// Refuses all that can be refused without estimating.
    pub fn check(&self, context: &Context) -> Result<(), Refusal> {
        planner::check(&self.to_problem(context)?, context)
    }

    pub fn plan(&self, context: &Context) -> Result<PlanAnswer, Refusal> {
        let problem = self.to_problem(context)?;
        let scheduler = self.scheduling.as_ref().and_then(|scheduling| scheduling.scheduler).unwrap_or_default();
        Ok(PlanAnswer::new(&problem, planner::plan(&problem, context)?, scheduler))
    }

    /// How large each task is today, by its id.
    pub fn scales(&self, context: &Context) -> Result<HashMap<String, Scale>, Refusal> {
        let scales = planner::scales(&self.to_problem(context)?, context)?;
        Ok(self.tasks.iter().map(|task| task.id.clone()).zip(scales).collect())
    }

    pub(super) fn to_problem(&self, context: &Context) -> Result<Problem, Refusal> {
        let name = self.name.as_deref().map(|name| checked_name(name, "name")).transpose()?;
        let scheduling = self.scheduling.as_ref().unwrap_or(&SchedulingBody::default()).to_scheduling();
        let scheduling = scheduling.map_err(|refusal| refusal.within("scheduling"))?;
        let scope = scope::scope(context.catalog, &self.database, &self.tables)?;
        Ok(Problem {
            name,
            database: scope.database().map(str::to_owned),
            workflow: Workflow::new(self.to_tasks(context.cancel)?, &scope, context.cancel)?,
            as_of: Moment::or(self.as_of, context.now),
            model: self.model.unwrap_or_default(),
            scheduling,
        })
    }

    fn to_tasks(&self, cancel: &Cancel) -> Result<Vec<Task>, Refusal> {
        if self.tasks.is_empty() {
            return Err(Refusal::wrong("invalid_value", "a workflow needs at least one task").within("tasks"));
        }
        if self.tasks.len() > MOST_TASKS {
            let message = format!("a workflow has at most {MOST_TASKS} tasks, and this one has {}", self.tasks.len());
            return Err(Refusal::too_large("too_many_tasks", message).within("tasks"));
        }
        let parameters = Arc::new(scope::parameters(&self.parameters)?);
        let task = |(index, body): (usize, &TaskBody)| {
            cancel.check()?;
            body.to_task(&parameters).map_err(|refusal| refusal.within(index).within("tasks").about_tasks([&body.id]))
        };
        self.tasks.iter().enumerate().map(task).collect()
    }
}
