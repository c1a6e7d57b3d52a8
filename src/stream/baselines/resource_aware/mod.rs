//! Storm's `ResourceAwareScheduler` with its default strategies. It packs by declared resources, and ignores `workers`.

mod ranking;
mod strategy;

use super::ledger::{Ledger, java_order};
use crate::refusal::Refusal;
use crate::stream::deployment::{CPU, MEMORY, SLACK};
use crate::stream::topology::Topology;

const ATTEMPTS: usize = 5;

pub fn schedule(ledger: &mut Ledger, evict: bool) -> Result<(), Refusal> {
    let order = turns(ledger)?;
    for (turn, &t) in order.iter().enumerate() {
        if !ledger.assignment.is_whole(t) {
            schedule_topology(ledger, t, if evict { &order[turn + 1..] } else { &[] })?;
        }
    }
    Ok(())
}

/// Evicts from the end of `lesser` until enough is free in total, and tries again. If that fails, all is put back.
fn schedule_topology(ledger: &mut Ledger, t: usize, lesser: &[usize]) -> Result<(), Refusal> {
    let (mut evicted, mut left) = (Vec::new(), ledger.unseated(t).len());
    for _ in 0..ATTEMPTS {
        if is_enough_free(ledger, t) {
            left = strategy::schedule(ledger, t)?;
            if left == 0 {
                return Ok(());
            }
        }
        let before = evicted.len();
        for &victim in lesser.iter().rev() {
            ledger.judge.cancel.check()?;
            let runs = ledger.assignment.runs(victim);
            evicted.extend(ledger.assignment.seats_of(victim));
            ledger.clear(victim);
            if runs && is_enough_free(ledger, t) {
                break;
            }
        }
        if evicted.len() == before {
            break;
        }
    }
    evicted.into_iter().for_each(|(executor, seat)| ledger.restore(executor, seat));
    ledger.give_up(t, usize::MAX, left);
    Ok(())
}

fn is_enough_free(ledger: &Ledger, t: usize) -> bool {
    let open = || (0..ledger.deployment.nodes.len()).filter(|&node| !ledger.is_closed[node]);
    ledger.fit(&ledger.unseated(t), |resource| {
        open().map(|node| ledger.free(node, resource).max(0.0)).sum::<f64>() + SLACK
    })
}

/// Owners take turns: next is the one that would be least beyond its guarantee, as a share of what is left. An owner's
/// topologies go by priority, then age (those that run are older), then name.
fn turns(ledger: &Ledger) -> Result<Vec<usize>, Refusal> {
    let deployment = ledger.deployment;
    let topologies = &deployment.topologies;
    let need = |it: &Topology, resource| it.executors().map(|(c, e)| it.components[c].need(e, 0, resource)).sum();
    let needs: Vec<[f64; 2]> = topologies.iter().map(|it| [need(it, CPU), need(it, MEMORY)]).collect();
    let mut left = [CPU, MEMORY].map(|r| deployment.nodes.iter().map(|node| node.capacity[r]).sum::<f64>());
    // The topologies without an owner are the last one's.
    let guarantees = deployment.owners.iter().map(|owner| [-owner.guaranteed_cpu, -owner.guaranteed_memory_mb]);
    let mut owners: Vec<([f64; 2], Vec<usize>)> =
        guarantees.chain([[0.0; 2]]).map(|beyond| (beyond, Vec::new())).collect();
    let mut queue = Vec::from_iter(0..topologies.len());
    let rank = |&t: &usize| (topologies[t].priority, !ledger.assignment.runs(t), java_order(&topologies[t].name));
    queue.sort_by_cached_key(rank);
    queue.iter().rev().for_each(|&t| owners[topologies[t].owner.unwrap_or(deployment.owners.len())].1.push(t));
    let mut order = Vec::new();
    loop {
        ledger.judge.cancel.check()?;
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
