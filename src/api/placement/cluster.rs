//! The nodes of a Storm cluster, its network, its owners and its limits.

use rustc_hash::FxHashMap;
use serde::Deserialize;
use utoipa::ToSchema;

use super::amounts;
use super::names::Names;
use super::numbers::{amount, at_most, between, optional_amount, optional_count, optional_positive, positive};
use crate::api::check::{checked_name, conflict, each, inside};
use crate::api::json::{Count, Map};
use crate::storm::{Limits, Network, Node, Owner};
use crate::types::refusal::Refusal;
use crate::types::units::BytesPerSecond;

const MAX_NODES: usize = 10_000;
const MAX_SLOTS: usize = 250_000;
const MAX_SLOTS_EACH: usize = 1_024;
const MAX_OWNERS: usize = 10_000;
/// Storm's name for the rack of a node that has none.
const DEFAULT_RACK: &str = "/default-rack";

/// A supervisor. The defaults are Storm's. A default `cpu` or `memory_mb` never keeps a topology from being placed.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = StormNode)]
pub struct NodeBody {
    pub id: String,
    /// The workers that it can hold. Default 4.
    pub slots: Option<Count>,
    /// 100 is one core. Default 400.
    pub cpu: Option<f64>,
    /// Default 4096.
    pub memory_mb: Option<f64>,
    pub rack: Option<String>,
    /// Service times on this node are divided by this. Default 1.
    pub speed: Option<f64>,
    /// Further resources, such as `gpu`.
    #[serde(default)]
    #[schema(value_type = Option<BTreeMap<String, f64>>)]
    pub resources: Map<f64>,
    /// In each direction. By default, unlimited.
    pub bandwidth_bytes_per_s: Option<BytesPerSecond>,
    /// Default 100, or half of `peak_watts`.
    pub idle_watts: Option<f64>,
    /// Default: twice `idle_watts`.
    pub peak_watts: Option<f64>,
    /// How long its executors take to work again after it fails. Default 30.
    pub recovery_seconds: Option<f64>,
    /// If false, it keeps what runs and takes nothing new. Default true.
    pub schedulable: Option<bool>,
}

/// The delay of a tuple that leaves its worker, node or rack. One that goes to another rack gets all three.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = StormNetwork)]
pub struct NetworkBody {
    /// Default 0.1.
    pub worker_ms: Option<f64>,
    /// Default 0.5.
    pub node_ms: Option<f64>,
    /// Default 1.
    pub rack_ms: Option<f64>,
    pub links: Option<Vec<LinkBody>>,
}

/// The whole delay between two nodes or two racks. It holds both ways, unless the way back has a link of its own.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = StormLink)]
pub struct LinkBody {
    pub from: String,
    pub to: String,
    pub latency_ms: f64,
}

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = TopologyOwner)]
pub struct OwnerBody {
    pub id: String,
    /// Gives the owner a pool: this many nodes at most, shared with no other owner.
    pub max_nodes: Option<Count>,
    /// Topologies within their owner's guarantees rank above all others.
    pub guaranteed_cpu: Option<f64>,
    pub guaranteed_memory_mb: Option<f64>,
}

/// The search keeps these before it pursues its objective. What it cannot keep is in `violations`.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = PlacementLimits)]
pub struct LimitsBody {
    /// The share of a node's CPU that may be taken, from 0 to 1.
    pub max_utilization: Option<f64>,
    /// The largest gap between a node's CPU utilisation and the mean.
    pub max_imbalance: Option<f64>,
    pub max_executors_per_node: Option<Count>,
    /// The limit for each topology's critical path.
    pub max_latency_ms: Option<f64>,
    /// The limit for each node on a critical path.
    pub max_recovery_seconds: Option<f64>,
}

/// The nodes, and the names of their racks.
pub fn to_nodes(bodies: &[NodeBody], resources: &[String]) -> Result<(Vec<Node>, Vec<String>), Refusal> {
    at_most(bodies.len(), MAX_NODES, "nodes")?;
    let (mut ids, mut rack_names, mut racks) = (Names::new("node"), Names::new("rack"), Vec::new());
    let nodes = each(bodies, |body| {
        ids.add(&body.id, "id")?;
        let name = body.rack.as_deref().unwrap_or(DEFAULT_RACK);
        if rack_names.get(name).is_none() {
            racks.push(rack_names.add(name, "rack")?);
        }
        body.to_node(rack_names.find(name, "rack")?, resources)
    })?;
    at_most(nodes.iter().map(|node| node.slots).sum(), MAX_SLOTS, "slots")?;
    Ok((nodes, racks))
}

impl NodeBody {
    fn to_node(&self, rack: usize, resources: &[String]) -> Result<Node, Refusal> {
        let peak_watts = optional_amount(self.peak_watts, "peak_watts")?;
        let idle_watts = amount(self.idle_watts.unwrap_or(peak_watts.map_or(100.0, |peak| peak / 2.0)), "idle_watts")?;
        let peak_watts = peak_watts.unwrap_or(2.0 * idle_watts);
        if peak_watts < idle_watts {
            return Err(conflict("peak_watts", "`peak_watts` cannot be below `idle_watts`"));
        }
        let cpu = positive(self.cpu.unwrap_or(400.0), "cpu")?;
        let bandwidth = self.bandwidth_bytes_per_s.map(|BytesPerSecond(bytes)| bytes);
        let slots = self.slots.map_or(4, |Count(slots)| slots as usize);
        inside("slots", at_most(slots, MAX_SLOTS_EACH, "slots on a node"))?;
        Ok(Node {
            id: self.id.clone(),
            slots,
            rack,
            capacity: amounts(cpu, self.memory_mb.unwrap_or(4096.0), &self.resources, resources)?,
            is_declared: [self.cpu.is_some(), self.memory_mb.is_some()],
            speed: positive(self.speed.unwrap_or(1.0), "speed")?,
            bandwidth_bytes_per_s: optional_positive(bandwidth, "bandwidth_bytes_per_s")?,
            idle_watts,
            peak_watts,
            recovery_seconds: amount(self.recovery_seconds.unwrap_or(30.0), "recovery_seconds")?,
            schedulable: self.schedulable.unwrap_or(true),
        })
    }
}

impl NetworkBody {
    pub fn to_network(&self, nodes: &[Node], racks: &[String]) -> Result<Network, Refusal> {
        let (nodes, racks) = (Names::of("node", nodes.iter().map(|node| &node.id)), Names::of("rack", racks));
        let (mut node_links, mut rack_links) = (FxHashMap::default(), FxHashMap::default());
        let links = each(self.links.as_deref().unwrap_or_default(), |LinkBody { from, to, latency_ms }| {
            let is_of_racks = nodes.get(from).and(nodes.get(to)).is_none() && racks.get(from).is_some();
            let (names, links) = if is_of_racks { (&racks, &mut rack_links) } else { (&nodes, &mut node_links) };
            let (from, to) = (names.find(from, "from")?, names.find(to, "to")?);
            links.insert((from, to), amount(*latency_ms, "latency_ms")?);
            links.entry((to, from)).or_insert(*latency_ms);
            Ok(())
        });
        inside("links", links)?;
        Ok(Network {
            worker_ms: amount(self.worker_ms.unwrap_or(0.1), "worker_ms")?,
            node_ms: amount(self.node_ms.unwrap_or(0.5), "node_ms")?,
            rack_ms: amount(self.rack_ms.unwrap_or(1.0), "rack_ms")?,
            node_links,
            rack_links,
        })
    }
}

pub fn to_owners(bodies: &[OwnerBody]) -> Result<Vec<Owner>, Refusal> {
    at_most(bodies.len(), MAX_OWNERS, "owners")?;
    let mut ids = Names::new("owner");
    each(bodies, |body| {
        Ok(Owner {
            id: ids.add(&body.id, "id")?,
            max_nodes: body.max_nodes.map(|Count(max)| max as usize),
            guaranteed_cpu: amount(body.guaranteed_cpu.unwrap_or(0.0), "guaranteed_cpu")?,
            guaranteed_memory_mb: amount(body.guaranteed_memory_mb.unwrap_or(0.0), "guaranteed_memory_mb")?,
        })
    })
}

/// As in Storm, an owner that is not listed has no pool and no guarantee.
pub fn find_or_add_owner(owners: &mut Vec<Owner>, id: &str) -> Result<usize, Refusal> {
    if let Some(known) = owners.iter().position(|owner| owner.id == id) {
        return Ok(known);
    }
    let id = checked_name(id, "owner")?.to_owned();
    owners.push(Owner { id, max_nodes: None, guaranteed_cpu: 0.0, guaranteed_memory_mb: 0.0 });
    Ok(owners.len() - 1)
}

impl LimitsBody {
    pub fn to_limits(&self) -> Result<Limits, Refusal> {
        let max_utilization = optional_positive(self.max_utilization, "max_utilization")?;
        Ok(Limits {
            max_utilization: max_utilization.map(|max| between(max, 0.0..=1.0, "max_utilization")).transpose()?,
            max_imbalance: optional_amount(self.max_imbalance, "max_imbalance")?,
            max_executors_per_node: optional_count(self.max_executors_per_node, "max_executors_per_node")?,
            max_latency_ms: optional_amount(self.max_latency_ms, "max_latency_ms")?,
            max_recovery_seconds: optional_amount(self.max_recovery_seconds, "max_recovery_seconds")?,
        })
    }
}
