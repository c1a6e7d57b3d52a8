//! R-Storm (Peng et al., Middleware 2015): each executor goes to the node that is nearest in a space of CPU, memory and
//! network distance.
//!
//! The paper leaves the weights of the axes open; here each runs from 0 to 1. Memory is its one hard limit, so CPU is
//! overcommitted where no node has enough.

use std::collections::VecDeque;

use super::cluster_state::ClusterState;
use crate::storm::assignment::Executor;
use crate::storm::deployment::{CPU, EPSILON, MEMORY};
use crate::types::refusal::Refusal;

const IN_RACK: f64 = 0.5;
const BETWEEN_RACKS: f64 = 1.0;

pub fn schedule(cluster: &mut ClusterState, t: usize) -> Result<(), Refusal> {
    let nodes = &cluster.deployment.nodes;
    let largest =
        [CPU, MEMORY].map(|resource| nodes.iter().map(|node| node.capacity[resource]).fold(EPSILON, f64::max));
    let first = cluster.assignment.locations_of(t).next().map(|(_, location)| location.node);
    let mut reference = first;
    for executor in breadth_first(cluster, t) {
        cluster.judge.cancel.check()?;
        let left =
            |node, resource| (cluster.free(node, resource) - cluster.need(executor, resource)) / largest[resource];
        let hard = |node, resource| if resource == CPU { f64::INFINITY } else { cluster.free(node, resource) };
        let slots = (0..nodes.len()).filter(|&node| cluster.fit(&[executor], |resource| hard(node, resource)));
        let slots = slots.filter_map(|node| cluster.slot_on(executor, node));
        let free_resources = if reference.is_none() { free_resources(cluster, largest) } else { Vec::new() };
        let rank = |node: usize| {
            let is_overcommitted = left(node, CPU) < -EPSILON / largest[CPU];
            let Some(reference) = reference else {
                return (is_overcommitted, -free_resources[node].0, -free_resources[node].1);
            };
            let network = match nodes[node].rack == nodes[reference].rack {
                true if node == reference => 0.0,
                true => IN_RACK,
                false => BETWEEN_RACKS,
            };
            (is_overcommitted, left(node, CPU).powi(2) + left(node, MEMORY).powi(2) + network * network, 0.0)
        };
        let nearest =
            slots.map(|slot| (rank(slot.0), slot)).reduce(|best, next| if next.0 < best.0 { next } else { best });
        let Some((_, slot)) = nearest else { break };
        reference.get_or_insert(slot.0);
        cluster.assign(executor, slot);
    }
    Ok(())
}

/// The free resources of each node's rack, and of the node itself. The first executor goes where both are greatest.
fn free_resources(cluster: &ClusterState, largest: [f64; 2]) -> Vec<(f64, f64)> {
    let nodes = &cluster.deployment.nodes;
    let own = |node| cluster.free(node, CPU) / largest[CPU] + cluster.free(node, MEMORY) / largest[MEMORY];
    let mut racks = vec![0.0; cluster.deployment.racks.len()];
    (0..nodes.len()).filter(|&node| !cluster.is_closed[node]).for_each(|node| racks[nodes[node].rack] += own(node));
    (0..nodes.len()).map(|node| (racks[nodes[node].rack], own(node))).collect()
}

/// The paper's Algorithms 2 and 3: orders the components breadth first from the spouts, and takes one executor of each
/// in turn.
fn breadth_first(cluster: &ClusterState, t: usize) -> Vec<Executor> {
    let topology = &cluster.deployment.topologies[t];
    let mut receivers = vec![Vec::new(); topology.components.len()];
    topology.streams.iter().filter(|stream| !stream.acks).for_each(|stream| receivers[stream.from].push(stream.to));
    let mut queue: VecDeque<usize> = (0..receivers.len()).filter(|&c| topology.components[c].is_spout()).collect();
    let (mut turns, mut visited) = (vec![usize::MAX; receivers.len()], 0);
    while let Some(c) = queue.pop_front() {
        if turns[c] == usize::MAX {
            (turns[c], visited) = (visited, visited + 1);
            queue.extend(&receivers[c]);
        }
    }
    let mut executors = cluster.unassigned(t);
    executors.sort_by_key(|executor| (executor.index, turns[executor.component]));
    executors
}
