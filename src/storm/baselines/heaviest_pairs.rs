//! The rule that Aniello's online scheduler, T-Storm, TS-Storm and the hot-edge scheduler share: take pairs of
//! executors by falling tuple rate and keep each pair in one worker, overloading no node.

use super::cluster_state::{ClusterState, Slot};
use crate::storm::assignment::Executor;
use crate::storm::deployment::CPU;
use crate::types::refusal::Refusal;

pub fn schedule(cluster: &mut ClusterState, t: usize) -> Result<(), Refusal> {
    let mut pairs = pairs(cluster, t);
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let pairs = pairs.into_iter().map(|(_, pair)| pair);
    for pair in pairs.chain(cluster.unassigned(t).into_iter().map(|single| [single; 2])) {
        cluster.judge.cancel.check()?;
        for [executor, partner] in [pair, [pair[1], pair[0]]] {
            let is_waiting = cluster.assignment.location(executor).is_none();
            if let Some(slot) = is_waiting.then(|| slot_for(cluster, executor, partner)).flatten() {
                cluster.assign(executor, slot);
            }
        }
    }
    Ok(())
}

/// Finds a slot beside the executor's partner. If the partner is unassigned or has no room beside it, takes the node
/// with the most free CPU times speed, preferring one that can hold both.
fn slot_for(cluster: &ClusterState, executor: Executor, partner: Executor) -> Option<Slot> {
    let holds = |node, executors: &[Executor]| cluster.fit(executors, |resource| cluster.usable(node, resource));
    let slot_on = |node| holds(node, &[executor]).then(|| cluster.slot_on(executor, node)).flatten();
    let location = cluster.assignment.location(partner);
    if let Some((other, shared)) =
        location.and_then(|location| Some((slot_on(location.node)?, (location.node, location.slot))))
    {
        return Some(if cluster.fits_heap(executor, shared) { shared } else { other });
    }
    let merit = |&(node, _): &Slot| {
        let has_room = location.is_some() || partner == executor || holds(node, &[executor, partner]);
        (has_room, cluster.usable(node, CPU) * cluster.deployment.nodes[node].speed)
    };
    let slots = (0..cluster.deployment.nodes.len()).filter_map(slot_on);
    slots.reduce(|best, next| if merit(&next) > merit(&best) { next } else { best })
}

/// Lists pairs of executors with their tuples a second. Unmeasured pairs of a stream carry about the same, so its
/// senders are matched with its receivers in order.
fn pairs(cluster: &ClusterState, t: usize) -> Vec<(f64, [Executor; 2])> {
    let (topology, rates) = (&cluster.deployment.topologies[t], &cluster.judge.rates[t]);
    let mut pairs = Vec::new();
    for (stream, carried) in topology.streams.iter().zip(&rates.carried).filter(|(stream, _)| !stream.acks) {
        let pair = |sender, receiver, share: f64| {
            let executor = |component, index| Executor { topology: t, component, index };
            (carried * share, [executor(stream.from, sender), executor(stream.to, receiver)])
        };
        if !stream.pairs.is_empty() {
            pairs.extend(stream.pairs.iter().map(|seen| pair(seen.sender, seen.receiver, seen.share)));
            continue;
        }
        let [senders, receivers] = rates.ends(topology, stream);
        let receivers: Vec<_> = receivers.into_iter().enumerate().filter(|(_, share)| *share > 0.0).collect();
        let count = senders.len().max(receivers.len());
        pairs.extend((0..count).map(|turn| {
            let (sender, (receiver, share)) = (turn * senders.len() / count, receivers[turn * receivers.len() / count]);
            pair(sender, receiver, senders[sender] * share)
        }));
    }
    pairs
}
