//! A Storm cluster, the topologies that are to run on it, and the limits that a placement must keep.

use rustc_hash::FxHashMap;

use super::assignment::Location;
use super::topology::{Component, Topology};

/// The indexes of CPU and memory in [`Deployment::resources`], and in every list of amounts.
pub const CPU: usize = 0;
pub const MEMORY: usize = 1;

/// The tolerance for rounding errors, so that executors can fill a capacity exactly.
pub const EPSILON: f64 = 1e-7;

/// 1 Gbit/s, for a node that declares no bandwidth. It never makes a violation, nor limits a predicted throughput.
pub const DEFAULT_BYTES_PER_S: f64 = 125e6;

/// A count of executors that stands for "no limit".
pub const UNLIMITED: usize = 1 << 40;

#[derive(Clone, Debug)]
pub struct Deployment {
    pub nodes: Vec<Node>,
    pub racks: Vec<String>,
    /// The resources' names: `cpu` (100 is one core), `memory_mb`, and then the user's own.
    pub resources: Vec<String>,
    pub topologies: Vec<Topology>,
    pub owners: Vec<Owner>,
    pub network: Network,
    pub limits: Limits,
}

/// A supervisor. Each of its slots holds one worker, a JVM of one topology.
#[derive(Clone, Debug)]
pub struct Node {
    pub id: String,
    pub slots: usize,
    pub rack: usize,
    pub capacity: Vec<f64>,
    /// For CPU and memory: false if the capacity is only Storm's default.
    pub is_declared: [bool; 2],
    /// Service times on this node are divided by its speed.
    pub speed: f64,
    /// The bandwidth in each direction.
    pub bandwidth_bytes_per_s: Option<f64>,
    pub idle_watts: f64,
    pub peak_watts: f64,
    pub recovery_seconds: f64,
    /// An unschedulable node keeps its running workers and takes no new executors.
    pub schedulable: bool,
}

#[derive(Clone, Debug)]
pub struct Owner {
    pub id: String,
    /// If set, the owner has a pool of at most this many nodes, which no other owner shares.
    pub max_nodes: Option<usize>,
    pub guaranteed_cpu: f64,
    pub guaranteed_memory_mb: f64,
}

/// A tuple is delayed by each of worker, node and rack that it leaves, unless a link gives its whole delay.
#[derive(Clone, Debug)]
pub struct Network {
    pub worker_ms: f64,
    pub node_ms: f64,
    pub rack_ms: f64,
    pub node_links: FxHashMap<(usize, usize), f64>,
    pub rack_links: FxHashMap<(usize, usize), f64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// The share of a node's CPU that may be used.
    pub max_utilization: Option<f64>,
    pub max_imbalance: Option<f64>,
    pub max_executors_per_node: Option<usize>,
    pub max_latency_ms: Option<f64>,
    pub max_recovery_seconds: Option<f64>,
}

/// A scope that executors can share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Worker,
    Node,
    Rack,
}

/// Only topologies of the same tenant may share a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tenant {
    Isolated { topology: usize },
    Pool { owner: usize },
    Everyone,
}

impl Deployment {
    /// How much of a resource a placement may take of a node.
    pub fn usable(&self, node: usize, resource: usize) -> f64 {
        let share = if resource == CPU { self.limits.max_utilization.unwrap_or(1.0) } else { 1.0 };
        self.nodes[node].capacity[resource] * share
    }

    /// The tuples a second that an executor can handle at a location. Infinite if its service time is not known.
    pub fn capacity_per_s(&self, component: &Component, executor: usize, location: Location) -> f64 {
        1000.0 * self.nodes[location.node].speed / component.service_ms(executor, location.variant)
    }

    /// Identifies the worker, node or rack that a location is in.
    pub fn scope(&self, level: Level, location: Location) -> (usize, usize) {
        match level {
            Level::Worker => (location.node, location.slot),
            Level::Node => (location.node, 0),
            Level::Rack => (self.nodes[location.node].rack, 0),
        }
    }

    /// The time that a tuple takes from one node to another.
    pub fn delay_ms(&self, from: usize, to: usize) -> f64 {
        let Network { worker_ms, node_ms, rack_ms, node_links, rack_links } = &self.network;
        let racks = (self.nodes[from].rack, self.nodes[to].rack);
        let link = node_links.get(&(from, to)).or_else(|| rack_links.get(&racks));
        link.copied().unwrap_or(worker_ms + node_ms + if racks.0 == racks.1 { 0.0 } else { *rack_ms })
    }

    /// The owner of a topology and the most nodes that it may take, if it has a pool.
    pub fn pool(&self, topology: usize) -> Option<(usize, usize)> {
        let owner = self.topologies[topology].owner?;
        Some((owner, self.owners[owner].max_nodes?))
    }

    pub fn tenant(&self, topology: usize) -> Tenant {
        match (self.topologies[topology].isolated_nodes, self.pool(topology)) {
            (Some(_), _) => Tenant::Isolated { topology },
            (None, Some((owner, _))) => Tenant::Pool { owner },
            (None, None) => Tenant::Everyone,
        }
    }
}

impl Network {
    pub fn has_links(&self) -> bool {
        !(self.node_links.is_empty() && self.rack_links.is_empty())
    }
}

impl Node {
    pub fn utilization(&self, cpu: f64) -> f64 {
        cpu / self.capacity[CPU]
    }

    /// The power draw of a node in use, which rises linearly with its CPU from idle to peak.
    pub fn watts(&self, cpu: f64) -> f64 {
        self.idle_watts + (self.peak_watts - self.idle_watts) * self.utilization(cpu).min(1.0)
    }
}

/// How many executors with this `need` of a resource fit into what is `free` of it.
pub fn how_many_fit(free: f64, need: f64) -> usize {
    if need == 0.0 { UNLIMITED } else { (((free + EPSILON) / need) as usize).min(UNLIMITED) }
}
