//! Storm's own schedulers and the published ones, by name: fixed rules, and no search.
//!
//! Each keeps only the limits that its original knows; the judge reports the rest. Where Storm's order depends on
//! hashing, the request's order stands in. An executor always runs as its first variant.

mod even;
mod heaviest_pairs;
mod isolation;
mod ledger;
mod multitenant;
mod partition;
mod r_storm;
mod resource_aware;
mod stream_order;

use self::ledger::Ledger;
use super::assignment::Assignment;
use super::judge::Judge;
use super::policy::{Current, Policy, Proposal, Strategy};
use super::shortage::Shortage;
use crate::refusal::Refusal;

/// A rebalance starts from an empty cluster, as Storm's does.
pub fn propose(judge: &Judge, current: &Current, policy: &Policy) -> Result<Proposal, Refusal> {
    let mut proposal = schedule(judge, &current.seats, policy)?;
    if policy.may_move() && !current.seats.is_empty() {
        let mut kept = Assignment::empty(judge.deployment);
        let unmovable = current.seats.seats().filter(|(_, seat)| !judge.deployment.nodes[seat.node].schedulable);
        unmovable.for_each(|(executor, seat)| kept.set(executor, Some(seat)));
        proposal.alternative = Some(schedule(judge, &kept, policy)?.assignment);
    }
    Ok(proposal)
}

pub fn schedule(judge: &Judge, current: &Assignment, policy: &Policy) -> Result<Proposal, Refusal> {
    let mut ledger = Ledger::new(judge, current);
    match policy.strategy {
        Strategy::Search | Strategy::Even => ledger.in_turn(even::schedule),
        Strategy::Isolation => isolation::schedule(&mut ledger),
        Strategy::Multitenant => multitenant::schedule(&mut ledger),
        Strategy::ResourceAware => resource_aware::schedule(&mut ledger, policy.evict),
        Strategy::RStorm => ledger.in_turn(r_storm::schedule),
        Strategy::SlotAware => ledger.in_turn(even::schedule_slot_aware),
        Strategy::StreamOrder => ledger.in_turn(stream_order::schedule),
        Strategy::HeaviestPairs => ledger.in_turn(heaviest_pairs::schedule),
        Strategy::Partition => ledger.in_turn(partition::schedule),
    }?;
    let broken: Vec<usize> = (0..current.0.len()).filter(|&t| !ledger.assignment.is_whole(t)).collect();
    broken.iter().for_each(|&topology| ledger.clear(topology));
    let mut proposal = Proposal::from(ledger.assignment);
    for t in broken {
        judge.cancel.check()?;
        let topology = &judge.deployment.topologies[t];
        let explain = || Shortage::of(judge, &proposal.assignment, t, topology.workers, topology.executor_count());
        if current.is_whole(t) {
            proposal.evicted.push(t);
        } else {
            let shortage = ledger.shortages.remove(&t).unwrap_or_else(explain);
            proposal.unplaced.push((t, shortage));
        }
    }
    Ok(proposal)
}
