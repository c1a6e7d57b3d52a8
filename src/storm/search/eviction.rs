//! Forcing executors onto a node, and evicting what is in their way.
//!
//! For example, an executor of 100 CPU is sent to a node with 40 free. It joins its topology's worker there, which
//! leaves the node 60 short. The executors that lose least traffic for each unit of CPU are then evicted until 60 are
//! free. The move that called this finds them a new place.

use super::constraints::Constraints;
use super::draft::Draft;
use super::sampler::Target;
use super::state::Batch;
use super::traffic::affinity;
use crate::storm::deployment::{EPSILON, MEMORY};

/// Puts waiting executors of one topology into a worker at `target`. They came from the slot `from`, if they had one.
pub fn force_into(draft: &mut Draft, mut incoming: Vec<Batch>, from: Option<usize>, target: Target) -> Option<()> {
    let (groups, first) = (draft.state.groups, incoming[0].profile);
    let (g, group) = (groups.profiles[first].group, groups.of_profile(first));
    // Executors under a `together` rule take all their companions along.
    if group.colocation.is_some() && target.slot.is_none_or(|slot| draft.constraints().rule_room(first, slot) <= 0) {
        for slot in draft.state.topologies[group.topology].slots.clone() {
            incoming.extend(draft.remove_matching(slot, |other| groups[other].colocation == group.colocation));
        }
    }
    let slot = claim_worker(draft, g, &mut incoming, from, target)?;
    for &Batch { profile, count } in &incoming {
        let constraints = draft.constraints();
        let max =
            constraints.room_when_empty(profile, target.node).min(constraints.rule_room(profile, slot).max(0) as usize);
        draft.state.add(slot, profile, count.min(max));
    }
    evict_until_it_fits(draft, slot, &incoming, from)
}

/// Finds or frees a slot on the target node. If the topology may open no more workers, the source worker comes along.
fn claim_worker(
    draft: &mut Draft,
    group: usize,
    incoming: &mut Vec<Batch>,
    from: Option<usize>,
    target: Target,
) -> Option<usize> {
    let (state, node) = (&draft.state, target.node);
    let topology = state.groups[group].topology;
    let is_usable = |&slot: &usize| match state.workers[slot].topology {
        Some(holder) => holder == topology,
        None => Constraints(state).new_slot(group, node).is_some(),
    };
    if let Some(slot) = target.slot.filter(is_usable).or_else(|| state.workers_on(node, topology).next()) {
        return Some(slot);
    }
    let has_node_limit =
        state.deployment.topologies[topology].isolated_nodes.is_some() || state.deployment.pool(topology).is_some();
    if !state.has_spare_worker(topology) || (has_node_limit && !Constraints(state).admits(node, topology)) {
        incoming.extend(draft.clear_worker(from?));
    }
    if !draft.constraints().admits(node, topology) {
        draft.clear_node(node);
    } else if draft.state.free_slots(node) == 0 {
        let slot = draft.rng.pick(&draft.state.nodes[node].slots);
        draft.clear_worker(slot);
    }
    let requested = target.slot.filter(|&slot| draft.state.workers[slot].topology.is_none());
    draft.constraints().new_slot(group, node).map(|slot| requested.unwrap_or(slot))
}

/// Evicts executors until a worker and its node are within their capacities. The incoming ones are the last to go.
fn evict_until_it_fits(draft: &mut Draft, slot: usize, incoming: &[Batch], source: Option<usize>) -> Option<()> {
    let (node, is_random) = (draft.state.workers[slot].node, draft.rng.chance(0.25));
    let heap_limit = draft.constraints().heap_limit(incoming[0].profile);
    loop {
        let (state, used) = (&draft.state, &draft.state.nodes[node]);
        let extra_executors = used.executors.saturating_sub(Constraints(state).max_executors(node));
        let (slots, resource, shortfall) = match used.free.iter().position(|&free| free < -EPSILON) {
            _ if state.workers[slot].heap > heap_limit + EPSILON => {
                (std::slice::from_ref(&slot), Some(MEMORY), state.workers[slot].heap - heap_limit)
            }
            Some(resource) => (&used.slots[..], Some(resource), -used.free[resource]),
            None if extra_executors > 0 => (&used.slots[..], None, extra_executors as f64),
            None => return Some(()),
        };
        let mut victim: Option<((bool, f64), usize, Batch)> = None;
        for (at, batch) in slots.iter().flat_map(|&at| state.workers[at].batches.iter().map(move |batch| (at, batch))) {
            let profile = &state.groups.profiles[batch.profile];
            let need = resource.map_or(1.0, |resource| profile.needs[resource]);
            state.count_steps(3);
            if need == 0.0 || !draft.scope.may_leave(state, profile.group, node) {
                continue;
            }
            let group = &state.groups[profile.group];
            let loss = || affinity(state, group, at) - source.map_or(0.0, |source| affinity(state, group, source));
            let is_incoming = at == slot && incoming.iter().any(|it| it.profile == batch.profile);
            let rank = (is_incoming, if is_random { draft.rng.unit() } else { loss() / need.min(shortfall) });
            if victim.is_none_or(|(lowest, ..)| rank < lowest) {
                let count = (((shortfall - EPSILON) / need).ceil() as usize).clamp(1, batch.count);
                victim = Some((rank, at, Batch { count, ..*batch }));
            }
        }
        let (_, at, batch) = victim.filter(|_| !state.is_cancelled())?;
        draft.remove(at, batch);
    }
}
