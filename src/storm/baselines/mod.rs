//! Storm's own schedulers and the published ones. Each follows a fixed rule, without a search.
//!
//! Each respects only the limits that the original does, and the judge reports the others. Where Storm's order depends
//! on hashing, the request's order is used. An executor always runs as its first variant.

mod cluster_state;
mod even;
mod heaviest_pairs;
mod isolation;
mod multitenant;
mod partition;
mod r_storm;
mod resource_aware;
mod stream_order;

use self::cluster_state::ClusterState;
use super::assignment::Assignment;
use super::judge::Judge;
use super::policy::{Current, Policy, Proposal, Strategy};
use super::shortage::Shortage;
use crate::types::refusal::Refusal;

/// A rebalance starts from an empty cluster, as Storm's does.
pub fn propose(judge: &Judge, current: &Current, policy: &Policy) -> Result<Proposal, Refusal> {
    let mut proposal = schedule(judge, &current.assignment, policy)?;
    if policy.may_move() && !current.assignment.is_empty() {
        let mut kept = Assignment::empty(judge.deployment);
        let unmovable =
            current.assignment.locations().filter(|(_, location)| !judge.deployment.nodes[location.node].schedulable);
        unmovable.for_each(|(executor, location)| kept.set(executor, Some(location)));
        proposal.alternative = Some(schedule(judge, &kept, policy)?.assignment);
    }
    Ok(proposal)
}

pub fn schedule(judge: &Judge, current: &Assignment, policy: &Policy) -> Result<Proposal, Refusal> {
    let mut cluster = ClusterState::new(judge, current);
    match policy.strategy {
        Strategy::Search | Strategy::Even => cluster.in_turn(even::schedule),
        Strategy::Isolation => isolation::schedule(&mut cluster),
        Strategy::Multitenant => multitenant::schedule(&mut cluster),
        Strategy::ResourceAware => resource_aware::schedule(&mut cluster, policy.evict),
        Strategy::RStorm => cluster.in_turn(r_storm::schedule),
        Strategy::SlotAware => cluster.in_turn(even::schedule_slot_aware),
        Strategy::StreamOrder => cluster.in_turn(stream_order::schedule),
        Strategy::HeaviestPairs => cluster.in_turn(heaviest_pairs::schedule),
        Strategy::Partition => cluster.in_turn(partition::schedule),
    }?;
    let broken: Vec<usize> = (0..current.0.len()).filter(|&t| !cluster.assignment.is_complete(t)).collect();
    broken.iter().for_each(|&topology| cluster.clear(topology));
    let mut proposal = Proposal::from(cluster.assignment);
    for t in broken {
        judge.cancel.check()?;
        let topology = &judge.deployment.topologies[t];
        let explain = || Shortage::of(judge, &proposal.assignment, t, topology.workers, topology.executor_count());
        if current.is_complete(t) {
            proposal.evicted.push(t);
        } else {
            let shortage = cluster.shortages.remove(&t).unwrap_or_else(explain);
            proposal.unplaced.push((t, shortage));
        }
    }
    Ok(proposal)
}
