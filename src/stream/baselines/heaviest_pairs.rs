//! The rule that Aniello's online scheduler, T-Storm, TS-Storm and the hot-edge scheduler share: take pairs of executors
//! by falling tuple rate and keep each pair in one worker, overloading no node.

use super::ledger::{Ledger, Slot};
use crate::refusal::Refusal;
use crate::stream::assignment::Executor;
use crate::stream::deployment::CPU;

pub fn schedule(ledger: &mut Ledger, t: usize) -> Result<(), Refusal> {
    let mut pairs = pairs(ledger, t);
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let pairs = pairs.into_iter().map(|(_, pair)| pair);
    for pair in pairs.chain(ledger.unseated(t).into_iter().map(|single| [single; 2])) {
        ledger.judge.cancel.check()?;
        for [executor, partner] in [pair, [pair[1], pair[0]]] {
            let is_waiting = ledger.assignment.seat(executor).is_none();
            if let Some(slot) = is_waiting.then(|| slot_for(ledger, executor, partner)).flatten() {
                ledger.seat(executor, slot);
            }
        }
    }
    Ok(())
}

/// Beside its partner. If that has no seat or no room, on the node with most free CPU for its speed, preferably one
/// that holds them both.
fn slot_for(ledger: &Ledger, executor: Executor, partner: Executor) -> Option<Slot> {
    let holds = |node, executors: &[Executor]| ledger.fit(executors, |resource| ledger.usable(node, resource));
    let slot_on = |node| holds(node, &[executor]).then(|| ledger.slot_on(executor, node)).flatten();
    let seat = ledger.assignment.seat(partner);
    if let Some((other, shared)) = seat.and_then(|seat| Some((slot_on(seat.node)?, (seat.node, seat.slot)))) {
        return Some(if ledger.fits_heap(executor, shared) { shared } else { other });
    }
    let merit = |&(node, _): &Slot| {
        let has_room = seat.is_some() || partner == executor || holds(node, &[executor, partner]);
        (has_room, ledger.usable(node, CPU) * ledger.deployment.nodes[node].speed)
    };
    let slots = (0..ledger.deployment.nodes.len()).filter_map(slot_on);
    slots.reduce(|best, next| if merit(&next) > merit(&best) { next } else { best })
}

/// Each with its tuples a second. Where pairs were not measured, all of a stream's are about alike, and its senders are
/// matched with its receivers in order.
fn pairs(ledger: &Ledger, t: usize) -> Vec<(f64, [Executor; 2])> {
    let (topology, rates) = (&ledger.deployment.topologies[t], &ledger.judge.rates[t]);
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
