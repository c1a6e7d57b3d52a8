//! Decides which topologies run when not all fit: in order of rank, with as little eviction as possible.
//!
//! For example, `new` has priority 1 and does not fit beside `big` (20) and `tiny` (29). With `evict`, both are stopped
//! and `new` fits. Then `big` is restored, and `new` still fits. Then `tiny` is restored too, and it does not. So only
//! `tiny` is evicted.

use std::cmp::Reverse;

use super::anneal::{START_TEMPERATURE, anneal_in_order, place_all};
use super::construct::{Constructor, waiting_needs};
use super::draft::Draft;
use super::metrics::Metric;
use crate::schedule::Budget;
use crate::storm::deployment::{CPU, Deployment, EPSILON, MEMORY};
use crate::storm::policy::{Current, Proposal};
use crate::storm::shortage::Shortage;

/// Whether a topology is beyond its owner's guarantee, and then its priority. Lower is better.
type Rank = (bool, u32);

/// Places some topologies completely and the others not at all. Running executors move only if `may_move`, and only if
/// there is no other way. The proposal lists what is unplaced or evicted; the placement stays in the draft.
pub fn admit(draft: &mut Draft, current: &Current, may_move: bool, evict: bool, mut budget: Budget) -> Proposal {
    let (judge, deployment) = (draft.state.judge, draft.state.deployment);
    let (ranks, runs) = (ranks(deployment, current), |topology: usize| current.assignment.runs(topology));
    let mut queue: Vec<usize> = (0..ranks.len()).filter(|&t| !current.assignment.is_complete(t)).collect();
    queue.sort_by_key(|&topology| (ranks[topology], !runs(topology)));
    let mut proposal = Proposal::from(current.assignment.clone());
    let untouched = draft.state.snapshot();
    if budget.share(0.5, |budget| place(draft, &queue, false, budget)) {
        return proposal;
    }
    draft.state.restore(&untouched);
    // A damaged topology keeps its surviving workers until its turn comes.
    queue.iter().filter(|&&topology| !runs(topology)).for_each(|&topology| draft.state.set_admitted(topology, false));
    draft.scope.deferred = queue.clone();
    for &topology in &queue {
        draft.scope.deferred.retain(|&other| other != topology);
        draft.state.set_admitted(topology, !proposal.evicted.contains(&topology));
        if draft.state.is_cancelled() || !draft.state.topologies[topology].is_admitted {
            continue;
        }
        let Err(left_over) = try_to_place(draft, topology, may_move, &mut budget) else { continue };
        let ranks_lower = |&other: &usize| evict && runs(other) && ranks[other] > ranks[topology];
        let mut candidates: Vec<usize> = draft.state.admitted().filter(ranks_lower).collect();
        candidates.sort_by_key(|&other| (ranks[other], Reverse(deployment.topologies[other].executor_count())));
        if let Some(victims) = evict_for(draft, topology, candidates, may_move, &mut budget) {
            proposal.evicted.extend(victims);
            continue;
        }
        draft.state.set_admitted(topology, false);
        let (others, workers) = (draft.state.assignment(), deployment.topologies[topology].workers);
        proposal.unplaced.push((topology, Shortage::of(judge, &others, topology, workers, left_over)));
    }
    proposal
}

/// Stops all the candidates, and then restores each one that the topology can do without. Returns those that stay
/// stopped.
fn evict_for(
    draft: &mut Draft,
    topology: usize,
    candidates: Vec<usize>,
    may_move: bool,
    budget: &mut Budget,
) -> Option<Vec<usize>> {
    let (before, mut found) = (draft.state.snapshot(), None);
    let mut victims = candidates.clone();
    for spared in [None].into_iter().chain(candidates.into_iter().map(Some)) {
        let fewer: Vec<usize> = victims.iter().copied().filter(|&victim| Some(victim) != spared).collect();
        fewer.iter().for_each(|&victim| draft.state.set_admitted(victim, false));
        if !fewer.is_empty() && !draft.state.is_cancelled() && try_to_place(draft, topology, may_move, budget).is_ok() {
            (victims, found) = (fewer, Some(draft.state.snapshot()));
        }
        draft.state.restore(&before);
        found.as_ref()?;
    }
    draft.state.restore(&found?);
    Some(victims)
}

/// On failure the draft is unchanged, and the error is the number of executors that found no room.
fn try_to_place(draft: &mut Draft, topology: usize, may_move: bool, budget: &mut Budget) -> Result<(), usize> {
    let (before, over_budget) = (draft.state.snapshot(), Metric::OverBudget.score(draft).value);
    if budget.share(0.1, |budget| place(draft, &[topology], false, budget)) {
        return Ok(());
    }
    let left_over = draft.waiting();
    draft.state.restore(&before);
    if may_move && budget.share(0.1, |budget| place(draft, &[topology], true, budget)) {
        budget.share(0.1, |budget| anneal_in_order(draft, &[(Metric::OverBudget, 1.0)], START_TEMPERATURE, budget));
        if Metric::OverBudget.score(draft).value <= over_budget {
            return Ok(());
        }
    }
    draft.state.restore(&before);
    Err(left_over)
}

/// Tries a greedy construction, then first fit, and then annealing from noisier and noisier greedy starts.
fn place(draft: &mut Draft, topologies: &[usize], may_move: bool, budget: &mut Budget) -> bool {
    const ATTEMPTS: usize = 6;
    draft.allow_moves(false);
    let is_hopeless = is_hopeless(draft);
    for attempt in 0..ATTEMPTS {
        draft.allow_moves(false);
        let mut order = if attempt == 0 { topologies.to_vec() } else { draft.shuffled_topologies() };
        order.iter().for_each(|&topology| draft.clear_topology(topology));
        let mut constructor = Constructor::new(draft);
        if attempt == 1 {
            order.sort_unstable();
            order.iter().for_each(|&topology| constructor.first_fit(topology));
        } else {
            order.iter().for_each(|&topology| constructor.build(topology, 0.1 * attempt as f64));
        }
        draft.allow_moves(may_move);
        let share = if attempt < 2 || is_hopeless { 0.0 } else { 1.0 / (ATTEMPTS - attempt) as f64 };
        if budget.share(share, |budget| place_all(draft, budget)) {
            return true;
        }
        if is_hopeless || (attempt > 0 && budget.is_spent()) {
            break;
        }
    }
    false
}

/// Whether the waiting executors need more than is free in total, or one of them more than any node has.
fn is_hopeless(draft: &Draft) -> bool {
    let Draft { state, scope, .. } = draft;
    let Some(needs) = waiting_needs(state, &scope.movable) else { return false };
    let free = |resource: usize| scope.nodes.iter().map(|&node| state.nodes[node].free[resource].max(0.0)).sum::<f64>();
    let fits = |profile| scope.nodes.iter().any(|&node| draft.constraints().room_when_empty(profile, node) > 0);
    let is_short = |(resource, need): (usize, &f64)| *need > free(resource) * (1.0 + 1e-9) + EPSILON;
    // With variants the totals prove nothing: a placed executor could switch to one that frees what is short.
    scope.movable.iter().any(|&group| state.waiting[group] > 0 && !state.groups[group].profiles.clone().any(fits))
        || (!state.groups.has_variants() && needs.iter().enumerate().any(is_short))
}

/// Ranks each topology. An owner's topologies use up its guarantee in the order of their priorities.
fn ranks(deployment: &Deployment, current: &Current) -> Vec<Rank> {
    let mut left: Vec<_> = deployment.owners.iter().map(|o| [o.guaranteed_cpu, o.guaranteed_memory_mb]).collect();
    let mut order = Vec::from_iter(0..deployment.topologies.len());
    order.sort_by_cached_key(|&t| (deployment.topologies[t].priority, !current.assignment.runs(t)));
    let mut ranks = vec![(true, 0); order.len()];
    for (t, topology) in order.into_iter().map(|t| (t, &deployment.topologies[t])) {
        let is_guaranteed = topology.owner.is_some_and(|o| {
            let owner = &deployment.owners[o];
            left[o] = [left[o][0] - topology.min_need(CPU), left[o][1] - topology.min_need(MEMORY)];
            let promised = [owner.guaranteed_cpu, owner.guaranteed_memory_mb].into_iter().zip(left[o]);
            let mut promised = promised.filter(|(promised, _)| *promised > 0.0).peekable();
            promised.peek().is_some() && promised.all(|(_, left)| left >= -EPSILON)
        });
        ranks[t] = (!is_guaranteed, topology.priority);
    }
    ranks
}
