//! R-Storm (Peng et al., Middleware 2015): each executor goes to the node that is nearest in a space of CPU, memory and
//! network distance.
//!
//! The paper leaves the weights of the axes open; here each runs from 0 to 1. Memory is its one hard limit, so CPU is
//! overcommitted where no node has enough.

use std::collections::VecDeque;

use super::ledger::Ledger;
use crate::refusal::Refusal;
use crate::stream::assignment::Executor;
use crate::stream::deployment::{CPU, MEMORY, SLACK};

const IN_RACK: f64 = 0.5;
const BETWEEN_RACKS: f64 = 1.0;

pub fn schedule(ledger: &mut Ledger, t: usize) -> Result<(), Refusal> {
    let nodes = &ledger.deployment.nodes;
    let largest = [CPU, MEMORY].map(|resource| nodes.iter().map(|node| node.capacity[resource]).fold(SLACK, f64::max));
    let first = ledger.assignment.seats_of(t).next().map(|(_, seat)| seat.node);
    let mut reference = first;
    for executor in breadth_first(ledger, t) {
        ledger.judge.cancel.check()?;
        let left = |node, resource| (ledger.free(node, resource) - ledger.need(executor, resource)) / largest[resource];
        let hard = |node, resource| if resource == CPU { f64::INFINITY } else { ledger.free(node, resource) };
        let slots = (0..nodes.len()).filter(|&node| ledger.fit(&[executor], |resource| hard(node, resource)));
        let slots = slots.filter_map(|node| ledger.slot_on(executor, node));
        let riches = if reference.is_none() { riches(ledger, largest) } else { Vec::new() };
        let rank = |node: usize| {
            let is_overcommitted = left(node, CPU) < -SLACK / largest[CPU];
            let Some(reference) = reference else { return (is_overcommitted, -riches[node].0, -riches[node].1) };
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
        ledger.seat(executor, slot);
    }
    Ok(())
}

/// By node: what is free in its rack, and on it. The first executor goes to the richest node of the richest rack.
fn riches(ledger: &Ledger, largest: [f64; 2]) -> Vec<(f64, f64)> {
    let nodes = &ledger.deployment.nodes;
    let own = |node| ledger.free(node, CPU) / largest[CPU] + ledger.free(node, MEMORY) / largest[MEMORY];
    let mut racks = vec![0.0; ledger.deployment.racks.len()];
    (0..nodes.len()).filter(|&node| !ledger.is_closed[node]).for_each(|node| racks[nodes[node].rack] += own(node));
    (0..nodes.len()).map(|node| (racks[nodes[node].rack], own(node))).collect()
}

/// Algorithms 2 and 3: the components breadth first from the spouts, and one executor of each in turn.
fn breadth_first(ledger: &Ledger, t: usize) -> Vec<Executor> {
    let topology = &ledger.deployment.topologies[t];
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
    let mut executors = ledger.unseated(t);
    executors.sort_by_key(|executor| (executor.index, turns[executor.component]));
    executors
}
