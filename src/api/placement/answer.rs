//! A placement, and what the judge predicts of it.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::running::AssignmentBody;
use crate::api::json::Count;
use crate::storm::{
    Assignment, CPU, Current, Deployment, Executor, Forecast, Location, MEMORY, Outcome, Performance, Report, Violation,
};

/// Where every executor goes, and what that is predicted to do.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Placement)]
pub struct PlacementAnswer {
    /// Every executor, including those that do not move. A topology is placed completely or not at all.
    pub assignments: Vec<AssignmentBody>,
    pub unplaced: Vec<UnplacedTopology>,
    /// The running topologies that are to stop, so that others can run.
    pub evicted: Vec<String>,
    pub violations: Vec<ViolationBody>,
    pub predicted: Predicted,
    /// The prediction for `current`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Predicted>,
    /// Whether `assignments` differs from `current`.
    pub changed: bool,
    pub reason: String,
    /// The executors of `current` that run elsewhere now, lost ones too.
    pub moves: Vec<ExecutorMove>,
    /// The running workers that an executor joins or leaves.
    pub restarts: usize,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct UnplacedTopology {
    pub topology: String,
    pub reason: String,
    /// What is short, and by how much: a resource, `slots`, `workers`, `nodes`, `racks`, or the field that sets a
    /// limit. `executors` counts those that found no room, where nothing is short in total.
    pub missing: BTreeMap<String, f64>,
}

/// A capacity, rule or limit that the assignments break.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = PlacementViolation)]
pub struct ViolationBody {
    /// The field that sets it: `cpu`, `memory_mb`, `resources`, `bandwidth_bytes_per_s`, `workers`, `worker_heap_mb`,
    /// `isolated_nodes`, `max_nodes`, a rule's kind, or one of `limits`.
    pub limit: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    pub value: f64,
    pub allowed: f64,
    pub message: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ExecutorMove {
    pub topology: String,
    pub component: String,
    pub executor: usize,
    pub from: WorkerSlot,
    pub to: WorkerSlot,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct WorkerSlot {
    pub node: String,
    pub slot: usize,
}

/// The steady state, at the rates that the spouts offer.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = PlacementPrediction)]
pub struct Predicted {
    pub inter_node_bytes_per_s: f64,
    /// This includes the traffic between nodes.
    pub inter_worker_bytes_per_s: f64,
    pub nodes_used: usize,
    /// The highest CPU utilisation of any node.
    pub max_utilization: f64,
    /// The largest gap between a node's CPU utilisation and the mean, idle nodes included.
    pub imbalance: f64,
    /// The power draw of the nodes in use.
    pub watts: f64,
    /// The longest recovery time of any node on a critical path.
    pub recovery_seconds: f64,
    /// The topologies whose executors are all assigned.
    pub topologies: Vec<PredictedTopology>,
    pub nodes: Vec<PredictedNode>,
    /// The 500 busiest links between nodes, the busiest first. Empty if over 500 nodes are in use.
    pub links: Vec<PredictedLink>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PredictedTopology {
    pub name: String,
    /// The rate that the spouts can emit under back-pressure.
    pub throughput_per_s: f64,
    /// Queueing, service and network along the critical path.
    pub latency_ms: f64,
    /// The components of the slowest path from a spout to a sink.
    pub critical_path: Vec<String>,
    /// The component with the busiest executor. Null if no service time is known.
    pub bottleneck: Option<String>,
    /// The node whose CPU or bandwidth holds the topology back, if one does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bottleneck_node: Option<String>,
}

/// The load of a node.
#[derive(Debug, Serialize, ToSchema)]
pub struct PredictedNode {
    pub id: String,
    pub cpu: f64,
    pub memory_mb: f64,
    /// The share of its CPU in use.
    pub utilization: f64,
    pub workers: usize,
    pub executors: usize,
    pub sent_bytes_per_s: f64,
    pub received_bytes_per_s: f64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PredictedLink {
    pub from: String,
    pub to: String,
    pub bytes_per_s: f64,
}

impl PlacementAnswer {
    pub fn new(deployment: &Deployment, current: &Current, report: Report) -> Self {
        let Outcome { assignment, unplaced, evicted, reason } = report.outcome;
        let name = |t: usize| deployment.topologies[t].name.clone();
        let unplaced = unplaced.into_iter().map(|(t, shortage)| UnplacedTopology {
            topology: name(t),
            reason: shortage.reason,
            missing: shortage.missing,
        });
        Self {
            assignments: assignment
                .locations()
                .map(|(executor, location)| assigned(deployment, executor, location))
                .collect(),
            unplaced: unplaced.collect(),
            evicted: evicted.into_iter().map(name).collect(),
            violations: report.violations.into_iter().map(Into::into).collect(),
            predicted: Predicted::new(deployment, report.after),
            before: report.before.map(|before| Predicted::new(deployment, before)),
            changed: report.is_changed,
            reason,
            moves: moves(deployment, current, &assignment),
            restarts: report.restarts,
        }
    }
}

impl From<Violation> for ViolationBody {
    fn from(Violation { limit, topology, node, value, allowed, message }: Violation) -> Self {
        Self { limit, topology, node, value, allowed, message }
    }
}

fn assigned(deployment: &Deployment, executor: Executor, location: Location) -> AssignmentBody {
    let topology = &deployment.topologies[executor.topology];
    let component = &topology.components[executor.component];
    AssignmentBody {
        topology: topology.name.clone(),
        component: component.id.clone(),
        executor: Count(executor.index as u32),
        node: deployment.nodes[location.node].id.clone(),
        slot: Count(location.slot as u32),
        variant: component.variants[location.variant].name.clone(),
    }
}

fn moves(deployment: &Deployment, current: &Current, assignment: &Assignment) -> Vec<ExecutorMove> {
    let slot =
        |location: Location| WorkerSlot { node: deployment.nodes[location.node].id.clone(), slot: location.slot };
    let moved = assignment.locations().filter_map(|(executor, location)| {
        let lost = || current.lost.get(&executor).cloned().map(|(node, slot)| WorkerSlot { node, slot });
        let from = current.assignment.location(executor).filter(|&from| from != location).map(slot).or_else(lost)?;
        let AssignmentBody { topology, component, .. } = assigned(deployment, executor, location);
        Some(ExecutorMove { topology, component, executor: executor.index, from, to: slot(location) })
    });
    moved.collect()
}

impl Predicted {
    fn new(deployment: &Deployment, Forecast { prediction, links }: Forecast) -> Self {
        let id = |node: usize| deployment.nodes[node].id.clone();
        let whole =
            prediction.topologies.iter().enumerate().filter_map(|(t, performance)| Some((t, performance.as_ref()?)));
        let nodes = deployment.nodes.iter().zip(&prediction.nodes).map(|(node, load)| PredictedNode {
            id: node.id.clone(),
            cpu: load.used[CPU],
            memory_mb: load.used[MEMORY],
            utilization: node.utilization(load.used[CPU]),
            workers: load.workers,
            executors: load.executors,
            sent_bytes_per_s: load.sent_bytes_per_s,
            received_bytes_per_s: load.received_bytes_per_s,
        });
        Self {
            inter_node_bytes_per_s: prediction.inter_node_bytes_per_s,
            inter_worker_bytes_per_s: prediction.inter_worker_bytes_per_s,
            nodes_used: prediction.nodes_used,
            max_utilization: prediction.max_utilization,
            imbalance: prediction.imbalance,
            watts: prediction.watts,
            recovery_seconds: prediction.recovery_seconds,
            topologies: whole.map(|(t, performance)| PredictedTopology::new(deployment, t, performance)).collect(),
            nodes: nodes.collect(),
            links: links
                .into_iter()
                .map(|(from, to, bytes_per_s)| PredictedLink { from: id(from), to: id(to), bytes_per_s })
                .collect(),
        }
    }
}

impl PredictedTopology {
    fn new(deployment: &Deployment, t: usize, performance: &Performance) -> Self {
        let topology = &deployment.topologies[t];
        let id = |c: usize| topology.components[c].id.clone();
        Self {
            name: topology.name.clone(),
            throughput_per_s: performance.throughput_per_s,
            latency_ms: performance.steady.latency_ms,
            critical_path: performance.steady.critical_path.iter().copied().map(id).collect(),
            bottleneck: performance.bottleneck.map(id),
            bottleneck_node: performance.bottleneck_node.map(|node| deployment.nodes[node].id.clone()),
        }
    }
}
