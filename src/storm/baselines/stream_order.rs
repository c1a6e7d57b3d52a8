//! The offline scheduler of Aniello, Baldoni and Querzoni (DEBS 2013): in stream order, an executor joins the least
//! loaded worker that holds one of its senders.
//!
//! Workers are equally large at most (the paper's α = 0), and go to nodes as the default scheduler's do.

use std::collections::BTreeSet;

use super::cluster_state::{ClusterState, Slot};
use super::even::{interleaved_slots, no_free_slot};
use crate::storm::assignment::Executor;
use crate::types::refusal::Refusal;

pub fn schedule(cluster: &mut ClusterState, t: usize) -> Result<(), Refusal> {
    let (topology, order) = (&cluster.deployment.topologies[t], &cluster.judge.rates[t].order);
    let running = cluster.assignment.workers(t).into_iter().filter(|&(node, _)| !cluster.is_closed[node]);
    let new = interleaved_slots(cluster, cluster.spare_workers(t));
    let workers: Vec<Slot> = running.chain(new).take(topology.executor_count()).collect();
    if workers.is_empty() {
        cluster.shortages.insert(t, no_free_slot());
        return Ok(());
    }
    let max = topology.executor_count().div_ceil(workers.len());
    for &component in &order.components {
        let senders = order.inputs[component].iter().flat_map(|&s| &cluster.assignment.0[t][topology.streams[s].from]);
        let upstream: BTreeSet<Slot> = senders.flatten().map(|location| (location.node, location.slot)).collect();
        for index in 0..topology.components[component].parallelism {
            cluster.judge.cancel.check()?;
            let executor = Executor { topology: t, component, index };
            if cluster.assignment.location(executor).is_some() {
                continue;
            }
            let rank = |&&(node, slot): &&Slot| {
                let load = cluster.workers[node].get(&slot).map_or(0, |worker| worker.executors.len());
                (load >= max, !upstream.contains(&(node, slot)), load)
            };
            if let Some(&slot) = workers.iter().min_by_key(rank) {
                cluster.assign(executor, slot);
            }
        }
    }
    Ok(())
}
