//! A workflow to optimise, and the changes that make it faster or cheaper.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::check::{conflict, invalid};
use super::cluster::{ClusterChoice, SparkConfBody};
use super::estimate::Time;
use super::extent;
use super::json::{self, Count};
use super::plan::Bill;
use super::scheduling::{ResourceBody, ResourcesBody};
use super::sweep::{body_of, resize};
use super::workflow::WorkflowRequest;
use crate::advice::optimizer::{self, DEFAULT_MAX_NODES, Design, Goal, Optimization, Outcome, SideBySide};
use crate::cluster::Cluster;
use crate::types::finding::{Finding, Verdict};
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;
use crate::types::units::{Bytes, Rows, Seconds};
use crate::workflow::Platform;

/// Executors cost the models no time to start, so a search for speed alone would take any number for a few seconds.
const MAX_NODES_FOR_SPEED: u32 = 64;

/// With a deadline, the aim is the least price that meets it. Without one, it is the least time at no higher price.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "workflow": {
        "cluster": {"nodes": 10, "executor_memory_bytes": "32g", "prices": {"core_hour": 0.05, "gib_hour": 0.006}},
        "tables": {"orders": {"rows": 2000000000, "size_bytes": "80g", "columns": [
            {"name": "customer_id", "type": "bigint", "distinct": 10000000},
            {"name": "total", "type": "double"}
        ]}},
        "tasks": [{"id": "spend", "sql": "SELECT customer_id, sum(total) FROM orders GROUP BY customer_id", "writes": "spend"}]
    },
    "deadline_seconds": 300
})))]
pub struct OptimizationRequest {
    pub workflow: WorkflowRequest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline_seconds: Option<Seconds>,
    /// The most executors that can be had. Default eight times the cluster's own, and at least 64, or with a deadline 1,000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_nodes: Option<Count>,
    /// Leaves the executors as they are, as on a cluster that others share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_executors: Option<bool>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct OptimizationAnswer {
    /// With every change applied. Planning it gives `after`.
    pub workflow: WorkflowRequest,
    /// Of every price, if the cluster's `prices` name it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    pub before: PlanSummary,
    pub after: PlanSummary,
    /// Each is measured with those before it applied, so that the savings add up to `before` minus `after`.
    pub changes: Vec<Change>,
    /// Advice that is not applied, since it changes the tasks' SQL. The greatest saving comes first.
    pub repeated_work: Vec<RepeatedWork>,
    pub growth: Growth,
    /// What was left alone or not reached, and why.
    pub notes: Vec<String>,
    /// Those of the changed workflow.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PlanSummary {
    #[serde(flatten)]
    pub time: Time,
    #[serde(flatten)]
    pub bill: Bill,
    pub verdict: Verdict,
    /// Whether `seconds` is within the deadline and counts every task, and nothing fails. Only with a deadline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meets_deadline: Option<bool>,
    pub nodes: Count,
    pub cores_per_node: Count,
    pub executor_memory_bytes: Bytes,
}

/// A saving is negative where the change costs more, as fewer executors do in time.
#[derive(Debug, Serialize, ToSchema)]
pub struct Change {
    pub kind: ChangeKind,
    pub text: String,
    /// The task that it changes, or whose finding it clears.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// Spark SQL's settings go to the task, and the others to the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spark_conf: Option<SparkConfBody>,
    pub seconds_saved: f64,
    pub core_hours_saved: f64,
    /// Only if the cluster has `prices`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price_saved: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Fix,
    Caching,
    Executors,
    Settings,
    SideBySide,
}

/// A scan, join or aggregate that several tasks compute, and what computing it once would save.
#[derive(Debug, Serialize, ToSchema)]
pub struct RepeatedWork {
    pub text: String,
    pub tasks: Vec<String>,
    pub rows: Rows,
    /// With all the columns that any of the tasks needs.
    pub bytes: Bytes,
    /// Of the tasks' own times. A workflow whose tasks run side by side gains less.
    pub seconds_saved: Seconds,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price_saved: Option<f64>,
}

/// What the changed workflow meets when all its tables grow by one factor.
#[derive(Debug, Serialize, ToSchema)]
pub struct Growth {
    /// The limits that are not listed hold up to this factor.
    pub tried_factor: f64,
    /// The nearest first.
    pub limits: Vec<GrowthLimit>,
    /// The tasks whose figures are declared or unknown. They may meet a limit, or take longer, than is said here.
    pub not_covered: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct GrowthLimit {
    /// `deadline`, or the code of a finding that is `at_risk` or `fails`.
    pub limit: String,
    /// The least factor that was seen to meet the limit.
    pub factor: f64,
    /// The greatest factor below that which was seen not to. Absent if today's data meets the limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub safe_factor: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    pub text: String,
}

impl OptimizationRequest {
    pub fn read(body: &[u8], limits: Limits) -> Result<Self, Refusal> {
        extent::check_sweep(body, limits)?;
        json::read(body)
    }

    pub fn to_goal(&self, own: &Cluster) -> Result<Goal, Refusal> {
        if self.deadline_seconds == Some(Seconds::ZERO) {
            return Err(invalid("deadline_seconds", "a deadline must be above 0 seconds"));
        }
        let at_least = if self.deadline_seconds.is_some() { DEFAULT_MAX_NODES } else { MAX_NODES_FOR_SPEED };
        let max_nodes = self.max_nodes.map_or(own.nodes.saturating_mul(8).max(at_least), |Count(nodes)| nodes);
        if max_nodes < own.nodes {
            let message = format!("`max_nodes` is {max_nodes}, and the workflow's cluster already has {}", own.nodes);
            return Err(conflict("max_nodes", message));
        }
        Ok(Goal { deadline: self.deadline_seconds, max_nodes, keeps_executors: self.keep_executors == Some(true) })
    }
}

impl WorkflowRequest {
    /// `own` is the cluster that this request means.
    pub fn changed_by(&self, design: &Design, own: &Cluster) -> Self {
        let mut changed = self.clone();
        let own_confs = self.tasks.iter().map(|task| task.spark_conf.clone().unwrap_or_default().to_conf());
        for (id, (task, mut conf)) in changed.tasks.iter_mut().zip(design.task_confs(own_confs)).enumerate() {
            if design.toggled.contains(&id) {
                task.view = (task.view != Some(true)).then_some(true);
                conf.extend(task.view.is_none().then(optimizer::caching_conf).into_iter().flatten());
            }
            task.spark_conf = SparkConfBody::of(&conf);
        }
        if design.changes_cluster() {
            let mut body = body_of(self.cluster.as_ref(), own);
            let mut conf = body.spark_conf.take().unwrap_or_default().to_conf();
            conf.extend(design.cluster_conf());
            body.spark_conf = SparkConfBody::of(&conf);
            if let Some(sizing) = design.executors {
                resize(&mut body, sizing, own);
            }
            changed.cluster = Some(ClusterChoice::Described(Box::new(body)));
        }
        if let Some(side_by_side) = &design.side_by_side {
            let scheduling = changed.scheduling.get_or_insert_default();
            (scheduling.resources, scheduling.objective) = (Some(resources(side_by_side)), None);
        }
        changed
    }
}

fn resources(SideBySide { spark_tasks, other_platforms }: &SideBySide) -> ResourcesBody {
    if other_platforms.is_empty() {
        return ResourcesBody::Equal(Count(*spark_tasks));
    }
    let serving =
        |id: String, platforms: Vec<String>| ResourceBody { id, speed: None, platforms: Some(platforms), pool: None };
    let on_spark = (1..=*spark_tasks).map(|number| serving(format!("spark{number}"), vec![Platform::SPARK.to_owned()]));
    ResourcesBody::Listed(on_spark.chain([serving("driver".to_owned(), other_platforms.clone())]).collect())
}

impl OptimizationAnswer {
    pub fn new(workflow: WorkflowRequest, optimization: Optimization, deadline: Option<Seconds>) -> Self {
        let Optimization { before, after, changes, repeated_work, growth, notes, .. } = optimization;
        let cluster = &after.cluster;
        let change = |change: optimizer::Change| Change {
            kind: change.kind.into(),
            text: change.text,
            task: change.task,
            spark_conf: SparkConfBody::of(&change.conf),
            seconds_saved: change.seconds_saved.0,
            core_hours_saved: change.usage_saved.core_hours,
            price_saved: cluster.price(change.usage_saved),
        };
        let repeated = |optimizer::RepeatedWork { text, tasks, rows, bytes, seconds_saved }| {
            let price_saved = cluster.price(cluster.usage(seconds_saved));
            RepeatedWork { text, tasks, rows, bytes, seconds_saved, price_saved }
        };
        Self {
            workflow,
            currency: cluster.currency(),
            before: PlanSummary::new(&before, deadline),
            after: PlanSummary::new(&after, deadline),
            changes: changes.into_iter().map(change).collect(),
            repeated_work: repeated_work.into_iter().map(repeated).collect(),
            growth: Growth {
                tried_factor: growth.tried_factor,
                limits: growth.limits.into_iter().map(Into::into).collect(),
                not_covered: growth.not_covered,
            },
            notes,
            findings: after.report.findings,
        }
    }
}

impl PlanSummary {
    pub(super) fn new(outcome: &Outcome, deadline: Option<Seconds>) -> Self {
        let cluster = &outcome.cluster;
        Self {
            time: outcome.time.into(),
            bill: Bill::new(outcome.usage, cluster),
            verdict: outcome.report.verdict,
            meets_deadline: deadline.map(|deadline| outcome.meets(deadline)),
            nodes: Count(cluster.nodes),
            cores_per_node: Count(cluster.cores_per_node),
            executor_memory_bytes: cluster.executor_memory,
        }
    }
}

impl From<optimizer::ChangeKind> for ChangeKind {
    fn from(kind: optimizer::ChangeKind) -> Self {
        match kind {
            optimizer::ChangeKind::Fix => Self::Fix,
            optimizer::ChangeKind::Caching => Self::Caching,
            optimizer::ChangeKind::Executors => Self::Executors,
            optimizer::ChangeKind::Settings => Self::Settings,
            optimizer::ChangeKind::SideBySide => Self::SideBySide,
        }
    }
}

impl From<optimizer::Limit> for GrowthLimit {
    fn from(optimizer::Limit { finding, factor, safe_factor, seconds }: optimizer::Limit) -> Self {
        let (limit, verdict, task, text) = match finding {
            Some(Finding { code, verdict, task, message, .. }) => (code.name(), Some(verdict), task, message),
            None => ("deadline", None, None, format!("the workflow takes {seconds}")),
        };
        Self { limit: limit.to_owned(), factor, safe_factor, verdict, task, text }
    }
}
