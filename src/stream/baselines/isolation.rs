//! Storm's `IsolationScheduler`: topologies with `isolated_nodes` get machines of their own, before all others.
//!
//! Storm 2.8 shuffles the hosts. We rank them as Storm 3 does: most slots, then most free slots, then by name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::even;
use super::ledger::{Ledger, divided, java_order};
use crate::refusal::Refusal;
use crate::stream::assignment::Executor;
use crate::stream::shortage::Shortage;
use crate::stream::words::counted;

/// What is still to be placed of an isolated topology.
struct Wish {
    workers: Vec<Vec<Executor>>,
    /// The workers for each machine, the most first.
    shares: Vec<usize>,
}

pub fn schedule(ledger: &mut Ledger) -> Result<(), Refusal> {
    let deployment = ledger.deployment;
    let isolated =
        deployment.topologies.iter().enumerate().filter_map(|(t, topology)| Some((t, topology.isolated_nodes?)));
    let mut wishes: BTreeMap<usize, Wish> = isolated.map(|(t, machines)| (t, Wish::of(ledger, t, machines))).collect();
    for node in 0..deployment.nodes.len() {
        ledger.judge.cancel.check()?;
        keep_or_free(ledger, node, &mut wishes);
    }

    let mut hosts: Vec<usize> = (0..deployment.nodes.len()).filter(|&node| !ledger.is_closed[node]).collect();
    hosts.sort_by_cached_key(|&n| {
        (Reverse((deployment.nodes[n].slots, ledger.free_slot_count(n))), java_order(&deployment.nodes[n].id))
    });
    let (mut hosts, mut failed) = (hosts.into_iter().peekable(), None);
    for (t, Wish { workers, shares }) in wishes {
        ledger.judge.cancel.check()?;
        let (mut workers, mut unmet) = (workers.into_iter(), Vec::new());
        for share in shares {
            let Some(host) = hosts.next_if(|&host| deployment.nodes[host].slots >= share) else {
                unmet.push(share);
                continue;
            };
            ledger.free_node(host);
            ledger.is_closed[host] = true;
            for (slot, executors) in workers.by_ref().take(share).enumerate() {
                executors.into_iter().for_each(|executor| ledger.seat(executor, (host, slot)));
            }
        }
        if let Some(slots) = unmet.first() {
            let reason = format!("it lacks {} with {}", counted(unmet.len(), "node"), counted(*slots, "slot"));
            ledger.shortages.insert(t, Shortage::new("nodes", unmet.len() as f64, reason));
            failed = Some(t);
        }
    }
    let Some(failed) = failed else { return ledger.in_turn(even::schedule) };
    let reason = format!("nothing else runs while the isolated `{}` does not fit", deployment.topologies[failed].name);
    let shortage = Shortage { reason, missing: ledger.shortages[&failed].missing.clone() };
    for t in (0..deployment.topologies.len()).filter(|&t| deployment.topologies[t].isolated_nodes.is_none()) {
        ledger.clear(t);
        ledger.shortages.insert(t, shortage.clone());
    }
    Ok(())
}

impl Wish {
    /// A topology that runs whole and alone wishes for nothing, however it came to be so.
    fn of(ledger: &Ledger, t: usize, machines: usize) -> Self {
        if ledger.is_alone(t) && ledger.assignment.is_whole(t) {
            return Self { workers: Vec::new(), shares: Vec::new() };
        }
        let topology = &ledger.deployment.topologies[t];
        let count = topology.workers.min(topology.executor_count());
        let mut workers = vec![Vec::new(); count];
        for (turn, (component, index)) in topology.executors().enumerate() {
            workers[turn % count].push(Executor { topology: t, component, index });
        }
        Self { workers, shares: divided(count, machines.min(count)).collect() }
    }
}

/// A host stays as it is if it holds just what an isolated topology wishes for. If not, such topologies leave it.
fn keep_or_free(ledger: &mut Ledger, node: usize, wishes: &mut BTreeMap<usize, Wish>) {
    let workers = &ledger.workers[node];
    if let Some(wish) = workers.values().next().and_then(|first| wishes.get_mut(&first.topology)) {
        let is_wished = workers.values().all(|worker| wish.workers.contains(&worker.executors));
        let share = wish.shares.iter().position(|&share| share == workers.len()).filter(|_| is_wished);
        if let Some(at) = share {
            wish.shares.remove(at);
            wish.workers.retain(|wished| workers.values().all(|worker| worker.executors != *wished));
        }
        if share.is_some() || wish.workers.is_empty() {
            ledger.is_closed[node] = true;
            return;
        }
    }
    let misplaced = workers.iter().filter(|(_, worker)| wishes.contains_key(&worker.topology));
    Vec::from_iter(misplaced.map(|(&slot, _)| (node, slot))).into_iter().for_each(|slot| ledger.free_slot(slot));
}
