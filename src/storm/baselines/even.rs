//! Round robin: Storm's `DefaultScheduler` and `EvenScheduler`, and S-Storm, which differs only in its choice of slots.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::cluster_state::{ClusterState, Slot, divided, java_order};
use crate::storm::shortage::Shortage;
use crate::types::refusal::Refusal;

/// Storm's default scheduler, which ignores CPU and memory.
pub fn schedule(cluster: &mut ClusterState, t: usize) -> Result<(), Refusal> {
    free_uneven_workers(cluster, t);
    let slots = interleaved_slots(cluster, cluster.spare_workers(t));
    deal(cluster, t, &slots);
    Ok(())
}

/// S-Storm: each worker goes to the node that then has the most free slots.
pub fn schedule_slot_aware(cluster: &mut ClusterState, t: usize) -> Result<(), Refusal> {
    free_uneven_workers(cluster, t);
    let mut slots: Vec<(usize, Slot)> = Vec::new();
    for node in 0..cluster.deployment.nodes.len() {
        slots.extend((1..=cluster.free_slot_count(node)).rev().zip(cluster.free_slots(node)));
    }
    slots.sort_by_key(|&(free, _)| Reverse(free));
    let slots: Vec<Slot> = slots.into_iter().take(cluster.spare_workers(t)).map(|(_, slot)| slot).collect();
    deal(cluster, t, &slots);
    Ok(())
}

/// Up to `count` free slots: one from each node in turn, the nodes with most free slots first.
pub fn interleaved_slots(cluster: &ClusterState, count: usize) -> Vec<Slot> {
    let mut nodes = Vec::from_iter(cluster.nodes_by_id.iter().map(|&node| (cluster.free_slot_count(node), node)));
    nodes.sort_by_key(|&(free, _)| Reverse(free));
    let mut slots: Vec<(usize, Slot)> =
        nodes.into_iter().take(count).flat_map(|(_, node)| cluster.free_slots(node).enumerate()).collect();
    slots.sort_by_key(|&(turn, _)| turn);
    slots.into_iter().take(count).map(|(_, slot)| slot).collect()
}

pub fn no_free_slot() -> Shortage {
    Shortage::new("slots", 1.0, "no slot is free for it".to_owned())
}

/// Assigns executors round robin in the order of their task ids, which follows the components' ids.
fn deal(cluster: &mut ClusterState, t: usize, slots: &[Slot]) {
    if slots.is_empty() {
        cluster.shortages.insert(t, no_free_slot());
    }
    let ids: Vec<_> = cluster.deployment.topologies[t].components.iter().map(|c| java_order(&c.id)).collect();
    let mut executors = cluster.unassigned(t);
    executors.sort_by_key(|executor| &ids[executor.component]);
    executors.into_iter().zip(slots.iter().cycle()).for_each(|(executor, &slot)| cluster.assign(executor, slot));
}

/// Before a repair, Storm frees every worker whose number of executors does not fit an even split.
fn free_uneven_workers(cluster: &mut ClusterState, t: usize) {
    let topology = &cluster.deployment.topologies[t];
    let (closed, running): (Vec<Slot>, Vec<Slot>) =
        cluster.assignment.workers(t).into_iter().partition(|&(node, _)| cluster.is_closed[node]);
    let free: usize = (0..cluster.deployment.nodes.len()).map(|node| cluster.free_slot_count(node)).sum();
    let workers = topology.workers.min(closed.len() + running.len() + free);
    let mut wanted: BTreeMap<usize, usize> = BTreeMap::new();
    divided(topology.executor_count(), workers).for_each(|size| *wanted.entry(size).or_default() += 1);
    for (node, slot) in closed.into_iter().chain(running) {
        match wanted.get_mut(&cluster.workers[node][&slot].executors.len()) {
            Some(count) if *count > 0 => *count -= 1,
            _ if cluster.is_closed[node] => {}
            _ => cluster.free_slot((node, slot)),
        }
    }
}
