//! The offline scheduler of Aniello, Baldoni and Querzoni (DEBS 2013): in stream order, an executor joins the least
//! loaded worker that holds one of its senders.
//!
//! Workers are equally large at most (the paper's α = 0), and go to nodes as the default scheduler's do.

use std::collections::BTreeSet;

use super::even::{interleaved_slots, no_free_slot};
use super::ledger::{Ledger, Slot};
use crate::refusal::Refusal;
use crate::stream::assignment::Executor;

pub fn schedule(ledger: &mut Ledger, t: usize) -> Result<(), Refusal> {
    let (topology, order) = (&ledger.deployment.topologies[t], &ledger.judge.rates[t].order);
    let running = ledger.assignment.workers(t).into_iter().filter(|&(node, _)| !ledger.is_closed[node]);
    let new = interleaved_slots(ledger, ledger.spare_workers(t));
    let workers: Vec<Slot> = running.chain(new).take(topology.executor_count()).collect();
    if workers.is_empty() {
        ledger.shortages.insert(t, no_free_slot());
        return Ok(());
    }
    let most = topology.executor_count().div_ceil(workers.len());
    for &component in &order.components {
        let senders = order.inputs[component].iter().flat_map(|&s| &ledger.assignment.0[t][topology.streams[s].from]);
        let upstream: BTreeSet<Slot> = senders.flatten().map(|seat| (seat.node, seat.slot)).collect();
        for index in 0..topology.components[component].parallelism {
            ledger.judge.cancel.check()?;
            let executor = Executor { topology: t, component, index };
            if ledger.assignment.seat(executor).is_some() {
                continue;
            }
            let rank = |&&(node, slot): &&Slot| {
                let load = ledger.workers[node].get(&slot).map_or(0, |worker| worker.executors.len());
                (load >= most, !upstream.contains(&(node, slot)), load)
            };
            if let Some(&slot) = workers.iter().min_by_key(rank) {
                ledger.seat(executor, slot);
            }
        }
    }
    Ok(())
}
