//! Round robin: Storm's `DefaultScheduler` and `EvenScheduler`, and S-Storm, which only picks other slots.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::ledger::{Ledger, Slot, divided, java_order};
use crate::refusal::Refusal;
use crate::stream::shortage::Shortage;

/// CPU and memory are ignored.
pub fn schedule(ledger: &mut Ledger, t: usize) -> Result<(), Refusal> {
    free_uneven_workers(ledger, t);
    let slots = interleaved_slots(ledger, ledger.spare_workers(t));
    deal(ledger, t, &slots);
    Ok(())
}

/// S-Storm: each worker goes to the node that then has the most free slots.
pub fn schedule_slot_aware(ledger: &mut Ledger, t: usize) -> Result<(), Refusal> {
    free_uneven_workers(ledger, t);
    let mut slots: Vec<(usize, Slot)> = Vec::new();
    for node in 0..ledger.deployment.nodes.len() {
        slots.extend((1..=ledger.free_slot_count(node)).rev().zip(ledger.free_slots(node)));
    }
    slots.sort_by_key(|&(free, _)| Reverse(free));
    let slots: Vec<Slot> = slots.into_iter().take(ledger.spare_workers(t)).map(|(_, slot)| slot).collect();
    deal(ledger, t, &slots);
    Ok(())
}

/// Up to `count` free slots: one from each node in turn, the nodes with most free slots first.
pub fn interleaved_slots(ledger: &Ledger, count: usize) -> Vec<Slot> {
    let mut nodes = Vec::from_iter(ledger.nodes_by_id.iter().map(|&node| (ledger.free_slot_count(node), node)));
    nodes.sort_by_key(|&(free, _)| Reverse(free));
    let mut slots: Vec<(usize, Slot)> =
        nodes.into_iter().take(count).flat_map(|(_, node)| ledger.free_slots(node).enumerate()).collect();
    slots.sort_by_key(|&(turn, _)| turn);
    slots.into_iter().take(count).map(|(_, slot)| slot).collect()
}

pub fn no_free_slot() -> Shortage {
    Shortage::new("slots", 1.0, "no slot is free for it".to_owned())
}

/// Executors go in the order of their task ids, which follow the components' ids.
fn deal(ledger: &mut Ledger, t: usize, slots: &[Slot]) {
    if slots.is_empty() {
        ledger.shortages.insert(t, no_free_slot());
    }
    let ids: Vec<_> = ledger.deployment.topologies[t].components.iter().map(|c| java_order(&c.id)).collect();
    let mut executors = ledger.unseated(t);
    executors.sort_by_key(|executor| &ids[executor.component]);
    executors.into_iter().zip(slots.iter().cycle()).for_each(|(executor, &slot)| ledger.seat(executor, slot));
}

/// Before a repair, the workers go whose number of executors is in no even split.
fn free_uneven_workers(ledger: &mut Ledger, t: usize) {
    let topology = &ledger.deployment.topologies[t];
    let (closed, running): (Vec<Slot>, Vec<Slot>) =
        ledger.assignment.workers(t).into_iter().partition(|&(node, _)| ledger.is_closed[node]);
    let free: usize = (0..ledger.deployment.nodes.len()).map(|node| ledger.free_slot_count(node)).sum();
    let workers = topology.workers.min(closed.len() + running.len() + free);
    let mut wanted: BTreeMap<usize, usize> = BTreeMap::new();
    divided(topology.executor_count(), workers).for_each(|size| *wanted.entry(size).or_default() += 1);
    for (node, slot) in closed.into_iter().chain(running) {
        match wanted.get_mut(&ledger.workers[node][&slot].executors.len()) {
            Some(count) if *count > 0 => *count -= 1,
            _ if ledger.is_closed[node] => {}
            _ => ledger.free_slot((node, slot)),
        }
    }
}
