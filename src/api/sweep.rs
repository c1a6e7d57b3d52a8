//! One workflow on clusters of several sizes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::check::{conflict, each, inside};
use super::cluster::{ClusterBody, ClusterChoice, SparkConfBody};
use super::extent;
use super::json::{self, Count};
use super::optimization::PlanSummary;
use super::workflow::WorkflowRequest;
use crate::advice::optimizer::Outcome;
use crate::cluster::{Cluster, Sizing};
use crate::types::finding::{Finding, Severity};
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;
use crate::types::units::Seconds;

const MAX_POINTS: usize = 100;
/// With no sizes given, the workflow's own number of nodes is multiplied by each of these.
const DEFAULT_FACTORS: [f64; 7] = [0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0];

/// A workflow, and the clusters to try it on. With neither `nodes` nor `clusters`, from an eighth to eight times the
/// nodes of its own, and the cheapest number of all.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "workflow": {
        "tables": {"orders": {"rows": 2000000000, "size_bytes": "80g", "columns": [
            {"name": "customer_id", "type": "bigint", "distinct": 10000000},
            {"name": "total", "type": "double"}
        ]}},
        "tasks": [{"id": "spend", "sql": "SELECT customer_id, sum(total) FROM orders GROUP BY customer_id", "writes": "spend"}]
    },
    "nodes": [2, 4, 8, 16],
    "deadline_seconds": 300
})))]
pub struct SweepRequest {
    pub workflow: WorkflowRequest,
    /// Numbers of executors.
    pub nodes: Option<Vec<Count>>,
    /// Each changes the workflow's cluster, and keeps what that has learned.
    pub clusters: Option<Vec<ClusterBody>>,
    pub deadline_seconds: Option<Seconds>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SweepAnswer {
    /// In the order of the request.
    pub points: Vec<SweepPoint>,
    /// The index of the cheapest point that meets the deadline, does not fail and leaves no task out. One that is
    /// `at_risk` is taken only if no other will do. Null if there is none.
    #[schema(required)]
    pub cheapest: Option<usize>,
    /// Of every `price`, if the cluster's `prices` name it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    /// By task, its own settings that would undo the points' executors. The points are planned without them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub dropped_settings: BTreeMap<String, Vec<String>>,
}

/// The best plan on one cluster.
#[derive(Debug, Serialize, ToSchema)]
pub struct SweepPoint {
    #[serde(flatten)]
    pub plan: PlanSummary,
    /// The warnings and errors.
    pub findings: Vec<Finding>,
    /// With this as its `cluster`, and without the `dropped_settings`, the workflow has this plan.
    pub cluster: ClusterBody,
}

/// One cluster to try.
pub struct Candidate {
    pub cluster: Cluster,
    /// What it sets of the executors.
    pub sizing: Sizing,
    body: ClusterBody,
}

impl SweepRequest {
    pub fn read(body: &[u8], limits: Limits) -> Result<Self, Refusal> {
        extent::check_sweep(body, limits)?;
        json::read(body)
    }

    /// Whether it leaves the number of executors to be searched.
    pub fn is_open(&self) -> bool {
        self.nodes.is_none() && self.clusters.is_none()
    }

    pub fn to_candidates(&self, own: &Cluster) -> Result<Vec<Candidate>, Refusal> {
        match (&self.nodes, &self.clusters) {
            (Some(_), Some(_)) => Err(conflict("clusters", "give `nodes` or `clusters`, not both")),
            (Some(nodes), None) => points(nodes, "nodes", |count| match count.0 {
                0 => Err(Refusal::wrong("invalid_value", "expected at least 1, not 0")),
                nodes => Ok(self.with_nodes(nodes, own)),
            }),
            (None, Some(clusters)) => points(clusters, "clusters", |change| self.with_change(change, own)),
            (None, None) => {
                let mut nodes = DEFAULT_FACTORS.map(|factor| (f64::from(own.nodes) * factor).ceil() as u32).to_vec();
                nodes.dedup();
                Ok(nodes.into_iter().map(|nodes| self.with_nodes(nodes, own)).collect())
            }
        }
    }

    pub fn with_nodes(&self, nodes: u32, own: &Cluster) -> Candidate {
        let sizing = Sizing { nodes: Some(nodes), ..Sizing::default() };
        let mut body = body_of(self.workflow.cluster.as_ref(), own);
        resize(&mut body, sizing, own);
        Candidate { cluster: sizing.apply(own), sizing, body }
    }

    fn with_change(&self, change: &ClusterBody, own: &Cluster) -> Result<Candidate, Refusal> {
        if change.base.is_some() {
            return Err(conflict("base", "each of `clusters` changes the workflow's cluster; name the base there"));
        }
        let cluster = change.laid_over(&own.distributed())?;
        let (all, none) = (Sizing::of(&cluster), Sizing::default());
        let added = change.spark_conf.clone().unwrap_or_default().to_conf();
        let sets = |part: Sizing| added.iter().any(|(key, value)| part.is_overruled_by(key, value));
        let sizing = Sizing {
            nodes: all.nodes.filter(|_| change.nodes.is_some() || sets(Sizing { nodes: all.nodes, ..none })),
            cores: all.cores.filter(|_| change.cores_per_node.is_some() || sets(Sizing { cores: all.cores, ..none })),
            memory: all
                .memory
                .filter(|_| change.executor_memory_bytes.is_some() || sets(Sizing { memory: all.memory, ..none })),
        };

        let mut body = body_of(self.workflow.cluster.as_ref(), own);
        resize(&mut body, sizing, own);
        let mut conf = body.spark_conf.take().unwrap_or_default().to_conf();
        conf.retain(|key, _| key != "spark.driver.memory" || change.driver_memory_bytes.is_none());
        conf.extend(added);
        let fields = |body: &ClusterBody| json::read::<serde_json::Map<_, _>>(json::write(body).as_bytes());
        let mut merged = fields(&body)?;
        merged.extend(fields(change)?);
        let body = ClusterBody { spark_conf: SparkConfBody::of(&conf), ..json::from_value(merged.into())? };
        Ok(Candidate { cluster, sizing, body })
    }
}

/// A request's cluster, `own`, as a description that can be changed.
pub(super) fn body_of(choice: Option<&ClusterChoice>, own: &Cluster) -> ClusterBody {
    match choice {
        // A container's overhead may have replaced this field, and must not lose to it when it is laid again.
        Some(ClusterChoice::Described(body)) => ClusterBody {
            python_memory_bytes: body.python_memory_bytes.map(|_| own.python_memory),
            ..ClusterBody::clone(body)
        },
        _ => ClusterBody { base: ClusterChoice::base(choice).map(str::to_owned), ..ClusterBody::default() },
    }
}

/// Gives the description of `own` other executors, in its fields and in the settings that would win over those.
pub(super) fn resize(body: &mut ClusterBody, sizing: Sizing, own: &Cluster) {
    // A local Spark has no size to vary, so the question is about executors like it.
    let sizing = if own.is_local() { Sizing::of(&sizing.apply(own)) } else { sizing };
    body.nodes = sizing.nodes.map(Count).or(body.nodes);
    body.cores_per_node = sizing.cores.map(Count).or(body.cores_per_node);
    body.executor_memory_bytes = sizing.memory.or(body.executor_memory_bytes);
    let mut conf = body.spark_conf.take().unwrap_or_default().to_conf();
    sizing.restate(&mut conf, own.is_local());
    body.spark_conf = SparkConfBody::of(&conf);
}

fn points<T>(
    given: &[T],
    field: &str,
    read: impl Fn(&T) -> Result<Candidate, Refusal>,
) -> Result<Vec<Candidate>, Refusal> {
    let candidates = match given.len() {
        0 => Err(Refusal::wrong("invalid_value", "a sweep needs at least one point")),
        1..=MAX_POINTS => each(given, read),
        _ => Err(Refusal::too_large("too_many_points", format!("a sweep has at most {MAX_POINTS} points"))),
    };
    inside(field, candidates)
}

impl SweepPoint {
    pub fn new(Candidate { body, .. }: Candidate, outcome: Outcome, deadline: Option<Seconds>) -> Self {
        Self {
            plan: PlanSummary::new(&outcome, deadline),
            findings: outcome.report.findings.into_iter().filter(|it| it.severity > Severity::Info).collect(),
            cluster: body,
        }
    }
}
