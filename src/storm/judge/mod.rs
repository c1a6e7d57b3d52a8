//! Evaluates an assignment. Strategies only propose; every figure that users see comes from here.
//!
//! For example, a spout offers 1,000 tuples a second to four executors that take 8 ms each. Every executor gets 250 and
//! can handle 125, so its utilisation is 2. Back-pressure halves the throughput to 500, and the bolt is the bottleneck.

mod links;
mod network;
mod saturation;
mod steady;
mod violations;

pub use network::{LinkLoad, StreamTraffic};
pub use saturation::Saturation;
pub use steady::SteadyState;
pub use violations::Violation;

use super::assignment::Assignment;
use super::deployment::{CPU, Deployment, EPSILON, Node};
use super::rates::Rates;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

pub struct Judge<'a> {
    pub deployment: &'a Deployment,
    /// The rates of each topology.
    pub rates: Vec<Rates>,
    pub cancel: &'a Cancel,
}

#[derive(Clone, Debug)]
pub struct Prediction {
    pub inter_node_bytes_per_s: f64,
    /// This includes the traffic between nodes.
    pub inter_worker_bytes_per_s: f64,
    pub nodes_used: usize,
    pub max_utilization: f64,
    pub imbalance: f64,
    pub watts: f64,
    pub latency_ms: f64,
    pub recovery_seconds: f64,
    /// The total of [`Saturation`].
    pub saturation: f64,
    pub nodes: Vec<NodeLoad>,
    /// None for a topology with unassigned executors.
    pub topologies: Vec<Option<Performance>>,
}

#[derive(Clone, Debug, Default)]
pub struct NodeLoad {
    /// The amount of each resource in use.
    pub used: Vec<f64>,
    /// For CPU and memory: the part of `used` that was declared or measured.
    pub declared: [f64; 2],
    pub executors: usize,
    pub workers: usize,
    pub sent_bytes_per_s: f64,
    pub received_bytes_per_s: f64,
    pub link: LinkLoad,
}

impl NodeLoad {
    /// What counts against a node's capacity. A default figure on either side is a guess, and overbooks nothing.
    pub fn booked(&self, node: &Node, resource: usize) -> f64 {
        match node.is_declared.get(resource) {
            Some(true) => self.declared[resource],
            Some(false) => 0.0,
            None => self.used[resource],
        }
    }

    /// The booked share of the node's CPU. It exceeds 1 only if the node is overbooked by more than a rounding error.
    pub fn cpu_utilization(&self, node: &Node) -> f64 {
        node.utilization(self.booked(node, CPU) - EPSILON)
    }
}

#[derive(Clone, Debug)]
pub struct Performance {
    pub steady: SteadyState,
    /// The rate that the spouts can emit under back-pressure.
    pub throughput_per_s: f64,
    /// The component with the busiest executor, if any service time is known.
    pub bottleneck: Option<usize>,
    /// The node whose CPU or network holds the topology back, if one does.
    pub bottleneck_node: Option<usize>,
}

impl<'a> Judge<'a> {
    pub fn new(deployment: &'a Deployment, cancel: &'a Cancel) -> Result<Self, Refusal> {
        let rates = deployment.topologies.iter().enumerate().map(|(index, topology)| {
            cancel.check()?;
            Rates::of(topology).map_err(|refusal| refusal.within(index).within("topologies"))
        });
        Ok(Self { deployment, rates: rates.collect::<Result<_, _>>()?, cancel })
    }

    pub fn predict(&self, assignment: &Assignment) -> Result<Prediction, Refusal> {
        let deployment = self.deployment;
        let mut nodes = self.loads(assignment);
        let mut steady_states = Vec::new();
        for t in 0..deployment.topologies.len() {
            let slowdown = |node: usize| nodes[node].cpu_utilization(&deployment.nodes[node]).max(1.0);
            let steady = assignment.layout(t).map(|locations| SteadyState::of(self, t, &locations, slowdown));
            for host in steady.iter().flat_map(|steady| &steady.hosts) {
                nodes[host.node].sent_bytes_per_s += host.sent_bytes_per_s;
                nodes[host.node].received_bytes_per_s += host.received_bytes_per_s;
                nodes[host.node].link += host.link;
            }
            self.cancel.check()?;
            steady_states.push(steady);
        }
        let traffic = || steady_states.iter().flatten().flat_map(|steady| &steady.traffic);
        let worst = |figure: fn(&SteadyState) -> f64| steady_states.iter().flatten().map(figure).fold(0.0, f64::max);
        let loaded = || deployment.nodes.iter().zip(&nodes);
        let in_use = || loaded().filter(|(_, load)| load.executors > 0);
        let counted = loaded().filter(|(node, load)| node.schedulable || load.executors > 0);
        Ok(Prediction {
            inter_node_bytes_per_s: traffic().fold(0.0, |sum, c| sum + c.bytes_per_s * c.leaves_node),
            inter_worker_bytes_per_s: traffic().fold(0.0, |sum, c| sum + c.bytes_per_s * c.leaves_worker),
            nodes_used: in_use().count(),
            max_utilization: loaded().map(|(node, load)| node.utilization(load.used[CPU])).fold(0.0, f64::max),
            imbalance: Balance::of(counted.map(|(node, load)| node.utilization(load.used[CPU]))).largest_gap,
            watts: in_use().fold(0.0, |sum, (node, load)| sum + node.watts(load.used[CPU])),
            latency_ms: worst(|steady| steady.latency_ms),
            recovery_seconds: worst(|steady| steady.recovery_seconds),
            saturation: Saturation::of(deployment, steady_states.iter().flatten()).total,
            topologies: steady_states
                .into_iter()
                .enumerate()
                .map(|(t, s)| Some(self.performance(t, s?, &nodes)))
                .collect(),
            nodes,
        })
    }

    /// Each node's resources, workers and executors in use. The traffic is left at 0.
    pub fn loads(&self, assignment: &Assignment) -> Vec<NodeLoad> {
        let deployment = self.deployment;
        let idle = NodeLoad { used: vec![0.0; deployment.resources.len()], ..NodeLoad::default() };
        let mut nodes = vec![idle; deployment.nodes.len()];
        (0..deployment.topologies.len()).for_each(|t| self.charge(&mut nodes, assignment, t, 1));
        nodes
    }

    /// Adds a topology to the nodes' loads or, with a `sign` of -1, takes it off again.
    pub fn charge(&self, nodes: &mut [NodeLoad], assignment: &Assignment, t: usize, sign: isize) {
        for (node, _) in assignment.workers(t) {
            nodes[node].workers = nodes[node].workers.strict_add_signed(sign);
        }
        for (executor, location) in assignment.locations_of(t) {
            let (component, load) =
                (&self.deployment.topologies[t].components[executor.component], &mut nodes[location.node]);
            load.executors = load.executors.strict_add_signed(sign);
            for (resource, used) in load.used.iter_mut().enumerate() {
                let need = sign as f64 * component.need(executor.index, location.variant, resource);
                *used += need;
                if component.variants[location.variant].is_declared.get(resource) == Some(&true) {
                    load.declared[resource] += need;
                }
            }
        }
    }

    /// Back-pressure slows all of a topology's spouts to what its most overloaded executor, CPU or link can take.
    fn performance(&self, t: usize, steady: SteadyState, loads: &[NodeLoad]) -> Performance {
        let utilization_of = |n: usize| {
            let (node, load) = (&self.deployment.nodes[n], &loads[n]);
            load.cpu_utilization(node).max(load.link.utilization(node))
        };
        let by_load = |a: &(usize, f64), b: &(usize, f64)| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0));
        let component =
            steady.utilization.iter().copied().enumerate().max_by(by_load).filter(|busiest| busiest.1 > 0.0);
        let overload = component.map_or(1.0, |(_, utilization)| utilization.max(1.0));
        let hosts = steady.hosts.iter().map(|host| (host.node, utilization_of(host.node)));
        let node = hosts.max_by(by_load).filter(|(_, utilization_of)| *utilization_of > overload);
        let components = self.deployment.topologies[t].components.iter().zip(&self.rates[t].handled);
        let offered = components.filter(|(component, _)| component.is_spout()).fold(0.0, |sum, (_, rate)| sum + rate);
        Performance {
            throughput_per_s: offered / node.map_or(overload, |(_, utilization_of)| utilization_of),
            bottleneck: component.map(|(component, _)| component),
            bottleneck_node: node.map(|(node, _)| node),
            steady,
        }
    }
}

/// How far nodes' utilisations lie from their mean.
pub struct Balance {
    pub largest_gap: f64,
    pub deviation: f64,
}

impl Balance {
    pub fn of(utilizations: impl Iterator<Item = f64>) -> Self {
        let (mut count, mut sum, mut squares, mut min, mut max) = (0.0, 0.0, 0.0, f64::INFINITY, 0.0_f64);
        for utilization in utilizations {
            (count, sum, squares) = (count + 1.0, sum + utilization, squares + utilization * utilization);
            (min, max) = (min.min(utilization), max.max(utilization));
        }
        if min >= max {
            return Self { largest_gap: 0.0, deviation: 0.0 };
        }
        let mean = sum / count;
        Self { largest_gap: (max - mean).max(mean - min), deviation: (squares / count - mean * mean).max(0.0).sqrt() }
    }
}
