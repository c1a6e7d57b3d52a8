//! The one judge of placements. Strategies only propose; every figure that users see comes from here.

mod links;
mod steady;
mod violations;
mod wire;

pub use steady::Steady;
pub use violations::Violation;
pub use wire::Crossing;

use super::assignment::Assignment;
use super::deployment::{CPU, Deployment, Node, SLACK};
use super::rates::Rates;
use crate::cancel::Cancel;
use crate::refusal::Refusal;

pub struct Judge<'a> {
    pub deployment: &'a Deployment,
    /// By topology.
    pub rates: Vec<Rates>,
    pub cancel: &'a Cancel,
}

#[derive(Clone, Debug)]
pub struct Prediction {
    pub inter_node_bytes_per_s: f64,
    /// With what also leaves its node.
    pub inter_worker_bytes_per_s: f64,
    pub nodes_used: usize,
    pub max_utilization: f64,
    pub imbalance: f64,
    pub watts: f64,
    pub latency_ms: f64,
    pub recovery_seconds: f64,
    pub nodes: Vec<NodeLoad>,
    /// None for a topology that is not whole.
    pub topologies: Vec<Option<Performance>>,
}

#[derive(Clone, Debug, Default)]
pub struct NodeLoad {
    /// By resource.
    pub used: Vec<f64>,
    /// For CPU and memory: the part of `used` that was declared or measured.
    pub declared: [f64; 2],
    pub executors: usize,
    pub workers: usize,
    pub sent_bytes_per_s: f64,
    pub received_bytes_per_s: f64,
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

    /// Above 1 if the node is overbooked, but never for rounding alone.
    pub fn cpu_utilization(&self, node: &Node) -> f64 {
        node.utilization(self.booked(node, CPU) - SLACK)
    }

    /// Of the busier direction; 0 if the node names no bandwidth.
    pub fn link_utilization(&self, node: &Node) -> f64 {
        node.bandwidth_bytes_per_s.map_or(0.0, |most| self.sent_bytes_per_s.max(self.received_bytes_per_s) / most)
    }
}

#[derive(Clone, Debug)]
pub struct Performance {
    pub steady: Steady,
    /// The spouts' tuples, less what back-pressure holds back.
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
        let mut steadies = Vec::new();
        for t in 0..deployment.topologies.len() {
            let slowdown = |node: usize| nodes[node].cpu_utilization(&deployment.nodes[node]).max(1.0);
            let steady = assignment.layout(t).map(|seats| Steady::of(self, t, &seats, slowdown));
            for host in steady.iter().flat_map(|steady| &steady.hosts) {
                nodes[host.node].sent_bytes_per_s += host.sent_bytes_per_s;
                nodes[host.node].received_bytes_per_s += host.received_bytes_per_s;
            }
            self.cancel.check()?;
            steadies.push(steady);
        }
        let crossings = || steadies.iter().flatten().flat_map(|steady| &steady.crossings);
        let worst = |figure: fn(&Steady) -> f64| steadies.iter().flatten().map(figure).fold(0.0, f64::max);
        let loaded = || deployment.nodes.iter().zip(&nodes);
        let in_use = || loaded().filter(|(_, load)| load.executors > 0);
        let counted = loaded().filter(|(node, load)| node.schedulable || load.executors > 0);
        Ok(Prediction {
            inter_node_bytes_per_s: crossings().fold(0.0, |sum, c| sum + c.bytes_per_s * c.leaves_node),
            inter_worker_bytes_per_s: crossings().fold(0.0, |sum, c| sum + c.bytes_per_s * c.leaves_worker),
            nodes_used: in_use().count(),
            max_utilization: loaded().map(|(node, load)| node.utilization(load.used[CPU])).fold(0.0, f64::max),
            imbalance: Balance::of(counted.map(|(node, load)| node.utilization(load.used[CPU]))).largest_gap,
            watts: in_use().fold(0.0, |sum, (node, load)| sum + node.watts(load.used[CPU])),
            latency_ms: worst(|steady| steady.latency_ms),
            recovery_seconds: worst(|steady| steady.recovery_seconds),
            topologies: steadies.into_iter().enumerate().map(|(t, s)| Some(self.performance(t, s?, &nodes))).collect(),
            nodes,
        })
    }

    /// Without the traffic.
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
        for (executor, seat) in assignment.seats_of(t) {
            let (component, load) =
                (&self.deployment.topologies[t].components[executor.component], &mut nodes[seat.node]);
            load.executors = load.executors.strict_add_signed(sign);
            for (resource, used) in load.used.iter_mut().enumerate() {
                let need = sign as f64 * component.need(executor.index, seat.variant, resource);
                *used += need;
                if component.variants[seat.variant].is_declared.get(resource) == Some(&true) {
                    load.declared[resource] += need;
                }
            }
        }
    }

    /// Back-pressure slows all of a topology's spouts to what its most overloaded executor, CPU or link can take.
    fn performance(&self, t: usize, steady: Steady, loads: &[NodeLoad]) -> Performance {
        let strain = |n: usize| {
            let (node, load) = (&self.deployment.nodes[n], &loads[n]);
            load.cpu_utilization(node).max(load.link_utilization(node))
        };
        let by_load = |a: &(usize, f64), b: &(usize, f64)| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0));
        let component =
            steady.utilization.iter().copied().enumerate().max_by(by_load).filter(|busiest| busiest.1 > 0.0);
        let overload = component.map_or(1.0, |(_, utilization)| utilization.max(1.0));
        let hosts = steady.hosts.iter().map(|host| (host.node, strain(host.node)));
        let node = hosts.max_by(by_load).filter(|(_, strain)| *strain > overload);
        let components = self.deployment.topologies[t].components.iter().zip(&self.rates[t].handled);
        let offered = components.filter(|(component, _)| component.is_spout()).fold(0.0, |sum, (_, rate)| sum + rate);
        Performance {
            throughput_per_s: offered / node.map_or(overload, |(_, strain)| strain),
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
        let (mut count, mut sum, mut squares, mut least, mut most) = (0.0, 0.0, 0.0, f64::INFINITY, 0.0_f64);
        for utilization in utilizations {
            (count, sum, squares) = (count + 1.0, sum + utilization, squares + utilization * utilization);
            (least, most) = (least.min(utilization), most.max(utilization));
        }
        if least >= most {
            return Self { largest_gap: 0.0, deviation: 0.0 };
        }
        let mean = sum / count;
        Self {
            largest_gap: (most - mean).max(mean - least),
            deviation: (squares / count - mean * mean).max(0.0).sqrt(),
        }
    }
}
