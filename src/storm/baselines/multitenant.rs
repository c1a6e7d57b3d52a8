//! Storm's `MultitenantScheduler`: owners with `max_nodes` go first, each topology onto nodes of its own. They take
//! idle nodes, then the default pool's least used ones. CPU and memory are ignored.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::cluster_state::ClusterState;
use super::even::no_free_slot;
use crate::storm::assignment::Executor;
use crate::storm::deployment::Level;
use crate::storm::format::counted;
use crate::storm::shortage::Shortage;
use crate::storm::topology::Constraint;
use crate::types::refusal::Refusal;

type Nodes = BTreeSet<usize>;

/// The nodes that no owner holds.
struct SharedNodes {
    idle: Nodes,
    default_pool: Nodes,
}

/// An owner's nodes, by topology.
struct OwnerPool {
    max_nodes: usize,
    nodes: BTreeMap<usize, Nodes>,
}

pub fn schedule(cluster: &mut ClusterState) -> Result<(), Refusal> {
    let deployment = cluster.deployment;
    let idle = (0..deployment.nodes.len()).filter(|&node| !cluster.is_closed[node] && cluster.workers[node].is_empty());
    let mut shared_nodes = SharedNodes { idle: idle.collect(), default_pool: Nodes::new() };
    let (mut pools, mut unpooled) = (BTreeMap::new(), Vec::new());
    for t in 0..deployment.topologies.len() {
        let nodes = cluster.assignment.nodes(t);
        if let Some((owner, max_nodes)) = deployment.pool(t).filter(|_| cluster.is_alone(t)) {
            pools.entry(owner).or_insert(OwnerPool { max_nodes, nodes: BTreeMap::new() }).nodes.insert(t, nodes);
        } else {
            shared_nodes.default_pool.extend(nodes);
            unpooled.push(t);
        }
    }
    for pool in pools.values_mut() {
        for t in Vec::from_iter(pool.nodes.keys().copied()) {
            cluster.judge.cancel.check()?;
            if !cluster.assignment.is_complete(t) {
                let scheduled = pool.schedule(cluster, t, &mut shared_nodes);
                cluster.shortages.extend(scheduled.err().map(|shortage| (t, shortage)));
            }
        }
    }
    for t in unpooled {
        cluster.judge.cancel.check()?;
        if !cluster.assignment.is_complete(t) {
            let scheduled = shared_nodes.schedule(cluster, t);
            cluster.shortages.extend(scheduled.err().map(|shortage| (t, shortage)));
        }
    }
    Ok(())
}

impl OwnerPool {
    /// Schedules a topology on nodes of its own. Each worker goes to the node with the fewest used slots, then the most
    /// free.
    fn schedule(
        &mut self,
        cluster: &mut ClusterState,
        t: usize,
        shared_nodes: &mut SharedNodes,
    ) -> Result<(), Shortage> {
        let topology = &cluster.deployment.topologies[t];
        let taken = match topology.isolated_nodes {
            Some(nodes) => self.nodes_for_isolated(cluster, t, nodes.min(topology.executor_count()), shared_nodes)?,
            None => {
                let short = wanted_workers(cluster, t).saturating_sub(free_slots(cluster, &self.nodes[&t]));
                let taken = nodes_for_slots(cluster, shared_nodes.offered(cluster), short);
                self.check_room_for(taken.len())?;
                taken
            }
        };
        for &node in &taken {
            cluster.free_node(node);
            for held in
                [&mut shared_nodes.idle, &mut shared_nodes.default_pool].into_iter().chain(self.nodes.values_mut())
            {
                held.remove(&node);
            }
        }
        let nodes = self.nodes.entry(t).or_default();
        nodes.extend(taken);
        let best = |cluster: &ClusterState| {
            let open = nodes.iter().copied().filter(|&node| cluster.free_slot_count(node) > 0);
            open.min_by_key(|&node| (cluster.workers[node].len(), Reverse(cluster.free_slot_count(node))))
        };
        deal(cluster, t, wanted_workers(cluster, t).min(free_slots(cluster, nodes)), best)
    }

    /// Takes shared nodes while the pool may grow, and then nodes of the owner's topologies that are not isolated.
    fn nodes_for_isolated(
        &self,
        cluster: &ClusterState,
        t: usize,
        nodes: usize,
        shared_nodes: &SharedNodes,
    ) -> Result<Vec<usize>, Shortage> {
        let needed = nodes.saturating_sub(self.nodes[&t].len());
        let lenders =
            self.nodes.iter().filter(|(other, _)| cluster.deployment.topologies[**other].isolated_nodes.is_none());
        let own: Vec<usize> = lenders.flat_map(|(_, nodes)| nodes).copied().collect();
        self.check_room_for(needed.saturating_sub(own.len()))?;
        let new = shared_nodes.offered(cluster).take(self.max_nodes.saturating_sub(self.used()));
        let taken: Vec<usize> = new.chain(own).take(needed).collect();
        match needed - taken.len() {
            0 => Ok(taken),
            short => Err(Shortage::new("nodes", short as f64, format!("it lacks {}", counted(short, "node")))),
        }
    }

    fn used(&self) -> usize {
        self.nodes.values().map(Nodes::len).sum()
    }

    fn check_room_for(&self, more: usize) -> Result<(), Shortage> {
        let (needed, max) = (self.used() + more, self.max_nodes);
        if needed > max {
            let reason = format!("its owner would hold {}, but `max_nodes` is {max}", counted(needed, "node"));
            return Err(Shortage::new("max_nodes", (needed - max) as f64, reason));
        }
        Ok(())
    }
}

impl SharedNodes {
    /// The shared nodes in the order in which owners take them: idle ones, and then the least used.
    fn offered(&self, cluster: &ClusterState) -> impl Iterator<Item = usize> {
        let mut shared: Vec<usize> =
            self.default_pool.iter().copied().filter(|&node| !cluster.is_closed[node]).collect();
        shared.sort_by_key(|&node| cluster.workers[node].len());
        self.idle.iter().copied().chain(shared)
    }

    /// The default pool fills one node before the next.
    fn schedule(&mut self, cluster: &mut ClusterState, t: usize) -> Result<(), Shortage> {
        let short = wanted_workers(cluster, t).saturating_sub(free_slots(cluster, &self.default_pool));
        for node in nodes_for_slots(cluster, self.idle.iter().copied(), short) {
            self.idle.remove(&node);
            self.default_pool.insert(node);
        }
        let first =
            |cluster: &ClusterState| self.default_pool.iter().copied().find(|&node| cluster.free_slot_count(node) > 0);
        deal(cluster, t, wanted_workers(cluster, t).min(free_slots(cluster, &self.default_pool)), first)
    }
}

/// The workers that a topology still needs.
fn wanted_workers(cluster: &ClusterState, t: usize) -> usize {
    let topology = &cluster.deployment.topologies[t];
    topology.workers.min(topology.executor_count()).saturating_sub(cluster.assignment.workers(t).len())
}

fn free_slots(cluster: &ClusterState, nodes: &Nodes) -> usize {
    nodes.iter().map(|&node| cluster.free_slot_count(node)).sum()
}

/// The first nodes that have this many slots between them.
fn nodes_for_slots(cluster: &ClusterState, nodes: impl Iterator<Item = usize>, mut slots: usize) -> Vec<usize> {
    let is_needed = |&node: &usize| {
        let was_short = slots > 0;
        slots = slots.saturating_sub(cluster.deployment.nodes[node].slots);
        was_short
    };
    nodes.take_while(is_needed).collect()
}

/// Assigns executors round robin. A `spread` component gets one executor on each node, and the rest in the last worker.
fn deal(
    cluster: &mut ClusterState,
    t: usize,
    count: usize,
    next: impl Fn(&ClusterState) -> Option<usize>,
) -> Result<(), Shortage> {
    if count == 0 {
        return Err(no_free_slot());
    }
    let cancel = cluster.judge.cancel;
    let rules = cluster.deployment.topologies[t].rules.iter();
    let rules = rules.filter(|rule| rule.level == Level::Node && matches!(rule.constraint, Constraint::Spread(_)));
    let spread: BTreeSet<usize> = rules.flat_map(|rule| rule.components.iter().copied()).collect();
    let (mut to_spread, dealt): (Vec<Executor>, Vec<Executor>) =
        cluster.unassigned(t).into_iter().partition(|executor| spread.contains(&executor.component));
    let mut present: BTreeSet<_> =
        cluster.assignment.locations_of(t).map(|(e, location)| (location.node, e.component)).collect();
    for worker in (0..count).take_while(|_| cancel.check().is_ok()) {
        let slot = next(cluster).and_then(|node| cluster.free_slots(node).next()).ok_or_else(no_free_slot)?;
        let joining = to_spread.extract_if(.., |e| worker + 1 == count || present.insert((slot.0, e.component)));
        let own = dealt.iter().copied().skip(worker).step_by(count);
        own.chain(joining).for_each(|executor| cluster.assign(executor, slot));
    }
    Ok(())
}
