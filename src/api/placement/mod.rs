//! The wire types of the placement routes, and their conversion to and from [`crate::storm`].

pub mod answer;
mod cluster;
pub mod component;
pub mod enums;
mod history;
mod migration;
mod names;
mod numbers;
mod running;
pub mod scale;
pub mod simulate;
pub mod topology;

use serde::Deserialize;
use utoipa::ToSchema;

use self::cluster::{LimitsBody, NetworkBody, NodeBody, OwnerBody};
use self::enums::{Objective, Strategy};
use self::history::ConfigurationBody;
use self::names::{Directory, Names};
use self::numbers::{amount, at_most};
use self::running::{AssignmentBody, MeasuredBody, RebalanceBody};
use self::scale::ScaleBody;
use self::simulate::{FailureBody, RateBody};
use self::topology::TopologyBody;
use super::check::{checked_name, conflict, each, inside};
use super::json::Map;
use super::scheduling::Effort;
use crate::storm::{self, Current, Deployment, Policy};
use crate::types::cancel::Cancel;
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;

const MAX_TOPOLOGIES: usize = 2_000;
const MAX_RESOURCES: usize = 16;
/// This bounds the size of an answer, which repeats the names for every executor.
const MAX_NAME_BYTES: usize = 64 << 20;

/// A Storm cluster, and the topologies to place on it.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "nodes": [
        {"id": "a", "slots": 4, "cpu": 400, "memory_mb": 4096},
        {"id": "b", "slots": 4, "cpu": 400, "memory_mb": 4096}
    ],
    "topologies": [{
        "name": "word-count",
        "workers": 2,
        "components": [
            {"id": "lines", "kind": "spout", "parallelism": 2, "cpu": 50, "rate_per_s": 1000},
            {"id": "split", "kind": "bolt", "parallelism": 2, "cpu": 100, "selectivity": 10, "service_ms": 0.5},
            {"id": "count", "kind": "bolt", "parallelism": 2, "cpu": 100, "service_ms": 0.05}
        ],
        "streams": [
            {"from": "lines", "to": "split", "grouping": "shuffle", "tuple_bytes": 80},
            {"from": "split", "to": "count", "grouping": "fields", "tuple_bytes": 20}
        ]
    }]
})))]
pub struct PlacementRequest {
    pub nodes: Vec<NodeBody>,
    pub topologies: Vec<TopologyBody>,
    pub strategy: Option<Strategy>,
    pub objective: Option<Objective>,
    pub effort: Option<Effort>,
    pub network: Option<NetworkBody>,
    pub owners: Option<Vec<OwnerBody>>,
    pub limits: Option<LimitsBody>,
    /// Whether running topologies may be stopped for one that ranks higher. Default false.
    pub evict: Option<bool>,
    /// The running assignments. They do not move unless `rebalance` or `fill_workers` is given. An executor on an
    /// unknown node is lost, and is placed again.
    pub current: Option<Vec<AssignmentBody>>,
    pub measured: Option<MeasuredBody>,
    pub rebalance: Option<RebalanceBody>,
    /// Whether a running topology whose loads are unknown may move executors to get the `workers` that it asks for, as
    /// under Storm's default scheduler. Default false.
    pub fill_workers: Option<bool>,
    /// For `/scale`.
    pub scale: Option<ScaleBody>,
    /// For `/scale`: past runs, oldest first.
    pub history: Option<Vec<ConfigurationBody>>,
    /// For `/scale`: the configurations that a `history` chooses among. By default, some are generated.
    pub candidates: Option<Vec<ConfigurationBody>>,
    /// For `/simulate`, the changes of the spouts' rates. `/scale` sizes for each spout's highest.
    pub rates: Option<Vec<RateBody>>,
    /// For `/simulate`.
    pub failures: Option<Vec<FailureBody>>,
    /// For `/simulate`. Default 60.
    pub duration_seconds: Option<f64>,
}

/// The three routes share one request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Place,
    Scale,
    Simulate,
}

impl PlacementRequest {
    /// The deployment as declared, and the running assignment.
    pub fn to_deployment(&self, limits: Limits, cancel: &Cancel) -> Result<(Deployment, Current), Refusal> {
        let deployment = self.declared(limits, cancel)?;
        let current = Directory::of(&deployment).current(&deployment, self.current.as_deref().unwrap_or_default());
        Ok((deployment, inside("current", current)?))
    }

    pub fn to_objective(&self) -> storm::Objective {
        self.objective.map(Into::into).unwrap_or_default()
    }

    pub fn to_policy(&self) -> Result<Policy, Refusal> {
        if self.rebalance.is_some() && self.current.is_none() {
            return Err(conflict("rebalance", "`rebalance` needs `current`, the assignments that run now"));
        }
        Ok(Policy {
            strategy: self.strategy.map(Into::into).unwrap_or_default(),
            objective: self.to_objective(),
            effort: self.effort.map(Into::into).unwrap_or_default(),
            evict: self.evict.unwrap_or(false),
            fill_workers: self.fill_workers.unwrap_or(false),
            rebalance: inside("rebalance", self.rebalance.as_ref().map(RebalanceBody::to_rebalance).transpose())?,
        })
    }

    /// Refuses a field that the route would ignore.
    pub fn check_route(&self, route: Route) -> Result<(), Refusal> {
        let (scale, simulate) = ((route == Route::Scale, "scale"), (route == Route::Simulate, "simulate"));
        let fields = [
            ("scale", self.scale.is_some(), scale),
            ("history", self.history.is_some(), scale),
            ("candidates", self.candidates.is_some(), scale),
            ("rates", self.rates.is_some() && route != Route::Scale, simulate),
            ("failures", self.failures.is_some(), simulate),
            ("duration_seconds", self.duration_seconds.is_some(), simulate),
        ];
        match fields.into_iter().find(|&(_, is_given, (is_here, _))| is_given && !is_here) {
            Some((field, _, (_, path))) => Err(conflict(field, format!("`{field}` is for `/v1/placements/{path}`"))),
            None => Ok(()),
        }
    }

    fn declared(&self, limits: Limits, cancel: &Cancel) -> Result<Deployment, Refusal> {
        inside("topologies", at_most(self.topologies.len(), MAX_TOPOLOGIES, "topologies"))?;
        inside("topologies", topology::check_extent(&self.topologies, limits))?;
        let resources = self.resources()?;
        let (nodes, racks) = inside("nodes", cluster::to_nodes(&self.nodes, &resources))?;
        let network = self.network.clone().unwrap_or_default();
        let network = inside("network", network.to_network(&nodes, &racks))?;
        let mut owners = inside("owners", cluster::to_owners(self.owners.as_deref().unwrap_or_default()))?;
        let mut names = Names::new("topology");
        let topologies = each(&self.topologies, |body| {
            cancel.check()?;
            names.add(&body.name, "name")?;
            let owner = body.owner.as_ref().map(|id| cluster::find_or_add_owner(&mut owners, id)).transpose()?;
            body.to_topology(owner, &resources)
        });
        let topologies = inside("topologies", topologies)?;
        let limits = inside("limits", self.limits.clone().unwrap_or_default().to_limits())?;
        let longest = nodes.iter().map(|node| node.id.len()).max().unwrap_or(0);
        let name_bytes = topologies.iter().flat_map(|topology| {
            topology.components.iter().map(|c| c.parallelism * (topology.name.len() + c.id.len() + longest))
        });
        at_most(name_bytes.sum(), MAX_NAME_BYTES, "bytes of names in the assignments")?;
        Ok(Deployment { nodes, racks, resources, topologies, owners, network, limits })
    }

    /// The resources' names: CPU, memory, and every one that a node offers or an executor needs.
    fn resources(&self) -> Result<Vec<String>, Refusal> {
        let offered = self.nodes.iter().flat_map(|node| node.resources.keys());
        let needed = self.topologies.iter().flat_map(TopologyBody::resources);
        let mut resources = vec!["cpu".to_owned(), "memory_mb".to_owned()];
        for name in offered.chain(needed) {
            if !resources.contains(name) {
                resources.push(name.clone());
                at_most(resources.len() - 2, MAX_RESOURCES, "named resources")?;
            }
        }
        Ok(resources)
    }
}

/// The amounts of all `resources`, in their order.
fn amounts(cpu: f64, memory_mb: f64, named: &Map<f64>, resources: &[String]) -> Result<Vec<f64>, Refusal> {
    let mut amounts = vec![amount(cpu, "cpu")?, amount(memory_mb, "memory_mb")?];
    for name in named.keys() {
        inside("resources", checked_name(name, name))?;
        if resources[..2].contains(name) {
            return Err(conflict(name, format!("`{name}` has a field of its own")).within("resources"));
        }
    }
    for name in &resources[2..] {
        amounts.push(inside("resources", amount(named.get(name).copied().unwrap_or(0.0), name))?);
    }
    Ok(amounts)
}
