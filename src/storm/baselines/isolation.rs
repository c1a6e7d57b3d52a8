//! Storm's `IsolationScheduler`: topologies with `isolated_nodes` get machines of their own, before all others.
//!
//! Storm 2.8 shuffles the hosts. We rank them as Storm 3 does: most slots, then most free slots, then by name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::cluster_state::{ClusterState, divided, java_order};
use super::even;
use crate::storm::assignment::Executor;
use crate::storm::format::counted;
use crate::storm::shortage::Shortage;
use crate::types::refusal::Refusal;

/// The workers of an isolated topology that still need a machine.
struct Requirement {
    workers: Vec<Vec<Executor>>,
    /// The number of workers for each machine, in descending order.
    shares: Vec<usize>,
}

pub fn schedule(cluster: &mut ClusterState) -> Result<(), Refusal> {
    let deployment = cluster.deployment;
    let isolated =
        deployment.topologies.iter().enumerate().filter_map(|(t, topology)| Some((t, topology.isolated_nodes?)));
    let mut requirements: BTreeMap<usize, Requirement> =
        isolated.map(|(t, machines)| (t, Requirement::of(cluster, t, machines))).collect();
    for node in 0..deployment.nodes.len() {
        cluster.judge.cancel.check()?;
        keep_or_free(cluster, node, &mut requirements);
    }

    let mut hosts: Vec<usize> = (0..deployment.nodes.len()).filter(|&node| !cluster.is_closed[node]).collect();
    hosts.sort_by_cached_key(|&n| {
        (Reverse((deployment.nodes[n].slots, cluster.free_slot_count(n))), java_order(&deployment.nodes[n].id))
    });
    let (mut hosts, mut failed) = (hosts.into_iter().peekable(), None);
    for (t, Requirement { workers, shares }) in requirements {
        cluster.judge.cancel.check()?;
        let (mut workers, mut unmet) = (workers.into_iter(), Vec::new());
        for share in shares {
            let Some(host) = hosts.next_if(|&host| deployment.nodes[host].slots >= share) else {
                unmet.push(share);
                continue;
            };
            cluster.free_node(host);
            cluster.is_closed[host] = true;
            for (slot, executors) in workers.by_ref().take(share).enumerate() {
                executors.into_iter().for_each(|executor| cluster.assign(executor, (host, slot)));
            }
        }
        if let Some(slots) = unmet.first() {
            let reason = format!("it lacks {} with {}", counted(unmet.len(), "node"), counted(*slots, "slot"));
            cluster.shortages.insert(t, Shortage::new("nodes", unmet.len() as f64, reason));
            failed = Some(t);
        }
    }
    let Some(failed) = failed else { return cluster.in_turn(even::schedule) };
    let reason = format!("nothing else runs while the isolated `{}` does not fit", deployment.topologies[failed].name);
    let shortage = Shortage { reason, missing: cluster.shortages[&failed].missing.clone() };
    for t in (0..deployment.topologies.len()).filter(|&t| deployment.topologies[t].isolated_nodes.is_none()) {
        cluster.clear(t);
        cluster.shortages.insert(t, shortage.clone());
    }
    Ok(())
}

impl Requirement {
    /// A topology that already runs completely on machines of its own needs nothing more.
    fn of(cluster: &ClusterState, t: usize, machines: usize) -> Self {
        if cluster.is_alone(t) && cluster.assignment.is_complete(t) {
            return Self { workers: Vec::new(), shares: Vec::new() };
        }
        let topology = &cluster.deployment.topologies[t];
        let count = topology.workers.min(topology.executor_count());
        let mut workers = vec![Vec::new(); count];
        for (turn, (component, index)) in topology.executors().enumerate() {
            workers[turn % count].push(Executor { topology: t, component, index });
        }
        Self { workers, shares: divided(count, machines.min(count)).collect() }
    }
}

/// Keeps a host that holds exactly one machine's share of an isolated topology. Otherwise, frees its isolated workers.
fn keep_or_free(cluster: &mut ClusterState, node: usize, requirements: &mut BTreeMap<usize, Requirement>) {
    let workers = &cluster.workers[node];
    if let Some(required) = workers.values().next().and_then(|first| requirements.get_mut(&first.topology)) {
        let matches = workers.values().all(|worker| required.workers.contains(&worker.executors));
        let share = required.shares.iter().position(|&share| share == workers.len()).filter(|_| matches);
        if let Some(at) = share {
            required.shares.remove(at);
            required
                .workers
                .retain(|executors_of_worker| workers.values().all(|worker| worker.executors != *executors_of_worker));
        }
        if share.is_some() || required.workers.is_empty() {
            cluster.is_closed[node] = true;
            return;
        }
    }
    let misplaced = workers.iter().filter(|(_, worker)| requirements.contains_key(&worker.topology));
    Vec::from_iter(misplaced.map(|(&slot, _)| (node, slot))).into_iter().for_each(|slot| cluster.free_slot(slot));
}
