//! Storm's `ResourceAwareScheduler` with its default strategies. It packs by declared resources, and ignores `workers`.

mod ranking;
mod strategy;

use super::cluster_state::{ClusterState, java_order};
use crate::storm::deployment::{CPU, EPSILON, MEMORY};
use crate::storm::topology::Topology;
use crate::types::refusal::Refusal;

const ATTEMPTS: usize = 5;

pub fn schedule(cluster: &mut ClusterState, evict: bool) -> Result<(), Refusal> {
    let order = scheduling_order(cluster)?;
    for (turn, &t) in order.iter().enumerate() {
        if !cluster.assignment.is_complete(t) {
            schedule_topology(cluster, t, if evict { &order[turn + 1..] } else { &[] })?;
        }
    }
    Ok(())
}

/// Schedules one topology. On failure it evicts from the end of `lower_ranked` until enough is free in total, and tries
/// again. If every attempt fails, the evicted topologies are restored.
fn schedule_topology(cluster: &mut ClusterState, t: usize, lower_ranked: &[usize]) -> Result<(), Refusal> {
    let (mut evicted, mut left) = (Vec::new(), cluster.unassigned(t).len());
    for _ in 0..ATTEMPTS {
        if is_enough_free(cluster, t) {
            left = strategy::schedule(cluster, t)?;
            if left == 0 {
                return Ok(());
            }
        }
        let before = evicted.len();
        for &victim in lower_ranked.iter().rev() {
            cluster.judge.cancel.check()?;
            let runs = cluster.assignment.runs(victim);
            evicted.extend(cluster.assignment.locations_of(victim));
            cluster.clear(victim);
            if runs && is_enough_free(cluster, t) {
                break;
            }
        }
        if evicted.len() == before {
            break;
        }
    }
    evicted.into_iter().for_each(|(executor, location)| cluster.restore(executor, location));
    cluster.give_up(t, usize::MAX, left);
    Ok(())
}

fn is_enough_free(cluster: &ClusterState, t: usize) -> bool {
    let open = || (0..cluster.deployment.nodes.len()).filter(|&node| !cluster.is_closed[node]);
    cluster.fit(&cluster.unassigned(t), |resource| {
        open().map(|node| cluster.free(node, resource).max(0.0)).sum::<f64>() + EPSILON
    })
}

/// Storm's scheduling order. The next owner is the one that would exceed its guarantee least, as a share of what is
/// left. An owner's topologies go by priority, then age (running ones count as older), then name.
fn scheduling_order(cluster: &ClusterState) -> Result<Vec<usize>, Refusal> {
    let deployment = cluster.deployment;
    let topologies = &deployment.topologies;
    let need = |it: &Topology, resource| it.executors().map(|(c, e)| it.components[c].need(e, 0, resource)).sum();
    let needs: Vec<[f64; 2]> = topologies.iter().map(|it| [need(it, CPU), need(it, MEMORY)]).collect();
    let mut left = [CPU, MEMORY].map(|r| deployment.nodes.iter().map(|node| node.capacity[r]).sum::<f64>());
    // Topologies without an owner belong to an extra one at the end.
    let guarantees = deployment.owners.iter().map(|owner| [-owner.guaranteed_cpu, -owner.guaranteed_memory_mb]);
    let mut owners: Vec<([f64; 2], Vec<usize>)> =
        guarantees.chain([[0.0; 2]]).map(|beyond| (beyond, Vec::new())).collect();
    let mut queue = Vec::from_iter(0..topologies.len());
    let rank = |&t: &usize| (topologies[t].priority, !cluster.assignment.runs(t), java_order(&topologies[t].name));
    queue.sort_by_cached_key(rank);
    queue.iter().rev().for_each(|&t| owners[topologies[t].owner.unwrap_or(deployment.owners.len())].1.push(t));
    let mut order = Vec::new();
    loop {
        cluster.judge.cancel.check()?;
        owners.retain(|(_, queue)| !queue.is_empty());
        let score = |(beyond, queue): &([f64; 2], Vec<usize>)| match queue.last() {
            Some(&t) if left[CPU] > 0.0 && left[MEMORY] > 0.0 => {
                f64::max((beyond[CPU] + needs[t][CPU]) / left[CPU], (beyond[MEMORY] + needs[t][MEMORY]) / left[MEMORY])
            }
            _ => f64::MAX,
        };
        owners.sort_by(|a, b| score(a).total_cmp(&score(b)));
        let Some((beyond, t)) = owners.first_mut().and_then(|(beyond, queue)| Some((beyond, queue.pop()?))) else {
            return Ok(order);
        };
        for resource in [CPU, MEMORY] {
            beyond[resource] += needs[t][resource];
            left[resource] -= needs[t][resource];
        }
        order.push(t);
    }
}
