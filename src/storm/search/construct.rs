//! Greedy placement of waiting executors: a whole topology, one node, or what a move has removed.
//!
//! For example, to build `a -> b -> c`, where `b -> c` is the heavy stream, it takes the node that holds most of the
//! topology and starts it with a `b`. That attracts a `c`, which attracts the next `b`, and so on until the node is
//! full. The remainder goes to the smallest node that holds all of it.

use super::constraints::Constraints;
use super::draft::{Draft, rotated};
use super::spread::spread;
use super::state::State;
use super::traffic::affinity;
use crate::storm::topology::Locality;

/// The most groups or nodes that are compared for one choice.
const MAX_CANDIDATES: usize = 48;

pub struct Constructor<'d, 'a> {
    draft: &'d mut Draft<'a>,
    /// The CPU utilisation at which it stops filling a node.
    max_utilization: f64,
}

/// Room for some executors of a group in one slot.
#[derive(Clone, Copy)]
struct Vacancy {
    slot: usize,
    profile: usize,
    room: usize,
}

/// The order in which executors are added to a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FillOrder {
    /// Next is the executor that keeps most traffic local for its size.
    ByAffinity,
    /// The node gets the same share of every group, which keeps locality-aware streams on it.
    Proportional,
}

impl<'d, 'a> Constructor<'d, 'a> {
    pub fn new(draft: &'d mut Draft<'a>) -> Self {
        Self { draft, max_utilization: f64::INFINITY }
    }

    pub fn up_to(self, max_utilization: f64) -> Self {
        Self { max_utilization, ..self }
    }

    /// Places a topology's waiting executors. Each node's score is multiplied by a random factor of up to e^`noise`.
    pub fn build(&mut self, topology: usize, noise: f64) {
        if self.draft.state.is_spread(topology) {
            return spread(self.draft, topology);
        }
        let groups = self.draft.state.groups;
        let own = Vec::from_iter(groups.topologies[topology].groups.clone());
        let mut endpoints = own.iter().flat_map(|&group| &groups[group].endpoints);
        let is_proportional = endpoints.any(|end| end.channel.locality != Locality::None) && self.draft.rng.chance(0.5);
        let order = if is_proportional { FillOrder::Proportional } else { FillOrder::ByAffinity };
        for slot in self.draft.state.topologies[topology].slots.clone() {
            self.fill_node(self.draft.state.workers[slot].node, &own, order);
        }
        let Draft { scope, rng, .. } = &mut *self.draft;
        let mut untried: Vec<(usize, f64)> = scope.nodes.iter().map(|&node| (node, rng.noise(noise))).collect();
        while let Some(needs) = waiting_needs(&self.draft.state, &own)
            && self.draft.state.has_spare_worker(topology)
            && !self.draft.state.is_cancelled()
        {
            let state = &self.draft.state;
            untried.retain(|&(node, _)| {
                state.utilization(node) < self.max_utilization
                    && state.free_slots(node) > 0
                    && Constraints(state).admits(node, topology)
            });
            state.count_steps(8 * untried.len());
            let score = |&(node, factor): &(usize, f64)| {
                let shares = state.nodes[node].free.iter().zip(&needs).filter(|(_, need)| **need > 0.0);
                let held = shares.map(|(free, need)| free / need).fold(1e9, f64::min);
                if held >= 1.0 { 1e9 + factor / held } else { held * factor }
            };
            let scores = untried.iter().map(score).enumerate();
            let Some((at, _)) = scores.reduce(|best, next| if next.1 > best.1 { next } else { best }) else { break };
            self.fill_node(untried.remove(at).0, &own, order);
        }
        self.draft.removed.extend(own);
    }

    /// First-fit decreasing: the largest executors go to the largest nodes, whatever the traffic.
    pub fn first_fit(&mut self, topology: usize) {
        let (groups, declared) = (self.draft.state.groups, &self.draft.state.deployment.nodes);
        let descending = |a: &Vec<f64>, b: &Vec<f64>| b.partial_cmp(a).unwrap_or(std::cmp::Ordering::Equal);
        let needs = |group: usize| &groups.profiles[groups[group].profiles.start].needs;
        let mut by_size = Vec::from_iter(groups.topologies[topology].groups.clone());
        let mut nodes = self.draft.scope.nodes.clone();
        by_size.sort_by(|&a, &b| descending(needs(a), needs(b)));
        nodes.sort_by(|&a, &b| descending(&declared[a].capacity, &declared[b].capacity));
        for group in by_size {
            if self.draft.state.waiting[group] > 0 && !self.draft.state.is_cancelled() {
                nodes.iter().for_each(|&node| self.place_on(group, node));
            }
        }
    }

    /// Adds waiting executors of these groups to a node, a few at a time, until it is full.
    pub fn fill_node(&mut self, node: usize, groups: &[usize], order: FillOrder) {
        /// The weight of a group's own traffic. It is tiny, so that it decides only where nothing attracts yet.
        const SEED: f64 = 1e-6;
        let draft = &mut *self.draft;
        let mut candidates: Vec<(usize, f64)> = Vec::new();
        for &group in groups.iter().filter(|&&group| draft.state.waiting[group] > 0) {
            candidates.push((group, draft.rng.noise(1.5)));
        }
        draft.state.count_steps(10 + groups.len());
        while !candidates.is_empty() && draft.state.utilization(node) < self.max_utilization {
            let mut best: Option<(f64, usize, Vacancy)> = None;
            let (mut at, mut compared) = (draft.rng.below(candidates.len().saturating_sub(MAX_CANDIDATES) + 1), 0);
            while at < candidates.len() && compared < MAX_CANDIDATES {
                let ((g, factor), state) = (candidates[at], &draft.state);
                let Some(found) = (state.waiting[g] > 0).then(|| vacancy(draft, g, node)).flatten() else {
                    candidates.swap_remove(at);
                    continue;
                };
                let group = &state.groups[g];
                let gain = match order {
                    FillOrder::ByAffinity => {
                        (affinity(state, group, found.slot) + SEED * factor * group.weight) / group.size
                    }
                    FillOrder::Proportional => state.waiting[g] as f64 / group.executors.len() as f64,
                };
                best = best.filter(|best| best.0 >= gain).or(Some((gain, g, found)));
                (at, compared) = (at + 1, compared + 1);
            }
            if let Some((_, group, found)) = best {
                let room = 1 + found.room.min(draft.state.waiting[group]) / 16;
                occupy(&mut draft.state, group, Vacancy { room, ..found });
            }
        }
    }

    /// Places the removed executors, the largest first, mostly on `preferred` and never on `avoided`. Returns whether
    /// all found room. Unless `allows_waiting`, it stops at the first group that does not.
    pub fn place_removed(&mut self, preferred: Option<usize>, avoided: Option<usize>, allows_waiting: bool) -> bool {
        let (mut removed, groups) = (std::mem::take(&mut self.draft.removed), self.draft.state.groups);
        removed.retain(|&group| self.draft.state.waiting[group] > 0);
        removed.sort_unstable_by(|&a, &b| groups[b].size.total_cmp(&groups[a].size).then(a.cmp(&b)));
        removed.dedup();
        let mut is_complete = true;
        for &group in &removed {
            if let Some(node) = preferred.filter(|_| self.draft.rng.chance(0.8)) {
                self.place_on(group, node);
            }
            while self.draft.state.waiting[group] > 0
                && let Some(found) = self.best_vacancy(group, avoided)
            {
                occupy(&mut self.draft.state, group, found);
            }
            is_complete &= self.draft.state.waiting[group] == 0;
            if !is_complete && !allows_waiting {
                break;
            }
        }
        removed.clear();
        self.draft.removed = removed;
        is_complete
    }

    /// Places as many of a group's waiting executors as fit on a node.
    fn place_on(&mut self, group: usize, node: usize) {
        while self.draft.state.waiting[group] > 0
            && let Some(found) = vacancy(self.draft, group, node)
        {
            occupy(&mut self.draft.state, group, found);
        }
    }

    /// Tries the group's home, then the nodes of its topology, and then the roomiest of a few other nodes.
    fn best_vacancy(&mut self, g: usize, avoided: Option<usize>) -> Option<Vacancy> {
        let group = &self.draft.state.groups[g];
        let home = group.home.map(|home| home.node).filter(|&node| Some(node) != avoided);
        if let Some(found) = home.and_then(|node| vacancy(self.draft, g, node)) {
            return Some(found);
        }
        let offset = self.draft.rng.unit();
        let (draft, state) = (&*self.draft, &self.draft.state);
        let vacancy = |node| if Some(node) == avoided { None } else { vacancy(draft, g, node) };
        let own = rotated(&state.topologies[group.topology].slots, offset).map(|&slot| state.workers[slot].node);
        let beside = own.filter_map(vacancy).take(MAX_CANDIDATES).map(|it| (affinity(state, group, it.slot), it));
        if let Some((_, found)) = beside.max_by(|a, b| a.0.total_cmp(&b.0)) {
            return Some(found);
        }
        let others =
            rotated(&draft.scope.nodes, offset).copied().take_while(|_| state.has_spare_worker(group.topology));
        others.filter_map(vacancy).take(3).max_by_key(|found| found.room.min(state.waiting[g]))
    }
}

/// Room on a node for the fastest variant that fits: in the worker with the best affinity, or else in a new worker.
fn vacancy(draft: &Draft, g: usize, node: usize) -> Option<Vacancy> {
    let (state, constraints, group) = (&draft.state, draft.constraints(), &draft.state.groups[g]);
    if state.is_cancelled() {
        return None;
    }
    // Workers whose restart would exceed the budget are the last resort.
    let exceeds_budget = |slot: usize| {
        state.workers[slot].is_untouched() && draft.scope.max_restarts.is_some_and(|max| state.restarts >= max)
    };
    group.profiles.clone().find_map(|profile| {
        let on_node = Some(constraints.node_room(profile, node)).filter(|&room| room > 0)?;
        let in_slot = |slot| {
            let room = on_node.min(constraints.worker_room(profile, slot));
            (room > 0).then_some(Vacancy { slot, profile, room })
        };
        let by_affinity =
            |a: &Vacancy, b: &Vacancy| affinity(state, group, a.slot).total_cmp(&affinity(state, group, b.slot));
        let existing = |exceeds: bool| {
            let own = state.workers_on(node, group.topology).filter(|&slot| exceeds_budget(slot) == exceeds);
            own.filter_map(in_slot).max_by(by_affinity)
        };
        existing(false).or_else(|| in_slot(constraints.new_slot(g, node)?)).or_else(|| existing(true))
    })
}

fn occupy(state: &mut State, group: usize, Vacancy { slot, profile, room }: Vacancy) {
    state.add(slot, profile, room.min(state.waiting[group]));
}

/// The least of each resource that these groups' waiting executors need. None if no executor waits.
pub fn waiting_needs(state: &State, groups: &[usize]) -> Option<Vec<f64>> {
    state.count_steps(groups.len());
    let mut needs = None;
    for &group in groups.iter().filter(|&&group| state.waiting[group] > 0) {
        let profiles = &state.groups.profiles[state.groups[group].profiles.clone()];
        for (resource, sum) in needs.get_or_insert_with(|| vec![0.0; profiles[0].needs.len()]).iter_mut().enumerate() {
            let min_need = profiles.iter().map(|profile| profile.needs[resource]).fold(f64::INFINITY, f64::min);
            *sum += state.waiting[group] as f64 * min_need;
        }
    }
    needs
}
