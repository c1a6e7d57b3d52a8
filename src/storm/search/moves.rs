//! The random moves that the annealer tries. Each ends within the hard constraints, or reports that it failed.
//!
//! For example, a shift takes two `split` executors out of their worker and forces them into a worker that holds
//! `count`. That evicts a `lines` executor, which then takes the room that the two left behind.

use super::construct::{Constructor, FillOrder};
use super::draft::{Draft, rotated};
use super::eviction::force_into;
use super::metrics::Metric;
use super::sampler::{Sampler, Target};
use super::state::Batch;
use super::traffic::affinity;

#[derive(Clone, Copy)]
enum Move {
    /// Some executors of one group go to another worker.
    Shift,
    /// The same, and some of their neighbours in the worker go with them.
    ShiftWithNeighbours,
    /// Two nodes swap one worker each, or all their workers.
    Swap,
    /// Two or three nodes are emptied and filled again.
    Refill,
    /// A worker or a node is emptied into the others.
    Drain,
}

/// Each move with its probability.
const MOVES: [(Move, f64); 5] = [
    (Move::Shift, 0.74),
    (Move::ShiftWithNeighbours, 0.16),
    (Move::Swap, 0.06),
    (Move::Refill, 0.01),
    (Move::Drain, 0.03),
];

/// Makes one random move that suits the metric. If it returns false, the caller must undo the state.
pub fn try_move(draft: &mut Draft, metric: Metric) -> bool {
    Mover { draft, metric }.any_move().is_some()
}

struct Mover<'d, 'a> {
    draft: &'d mut Draft<'a>,
    metric: Metric,
}

impl Mover<'_, '_> {
    fn sample(&mut self) -> Sampler<'_> {
        Sampler::new(self.draft)
    }

    /// A move may leave executors without a worker only while the search is still trying to place them all.
    fn allows_waiting(&self) -> bool {
        self.metric == Metric::Unplaced
    }

    fn any_move(&mut self) -> Option<()> {
        self.draft.removed.clear();
        self.draft.state.count_steps(20);
        if self.allows_waiting() {
            let Draft { state, scope, rng, removed } = &mut *self.draft;
            removed.extend(scope.movable.iter().filter(|&&group| state.waiting[group] > 0));
            if !removed.is_empty() && rng.chance(0.4) {
                return self.insert_waiting();
            }
        }
        if self.draft.state.moves > 0 && self.draft.rng.chance(if self.metric == Metric::Moves { 0.7 } else { 0.25 }) {
            self.return_home()?;
            // Once the move budget is used up, a new move is possible only together with taking one back.
            if self.draft.rng.chance(0.5) {
                return Some(());
            }
        }
        let metric = self.metric;
        let (slot, batch) = self.sample().source(metric)?;
        let (group, node) =
            (self.draft.state.groups.profiles[batch.profile].group, self.draft.state.workers[slot].node);
        // Swapping whole nodes is nearly the only move that leaves the traffic between nodes unchanged.
        if metric == Metric::RackTraffic && self.draft.rng.chance(0.9) {
            let other = self.sample().node_in_other_rack(group, node)?;
            return self.swap(slot, other, 0.1);
        }
        let target = self.sample().target(group, slot, metric);
        if self.draft.state.is_spread(self.draft.state.groups[group].topology) && self.draft.rng.chance(0.7) {
            return self.exchange(slot, batch, target);
        }
        match self.draft.rng.weighted(&MOVES) {
            Move::Shift => self.shift(slot, batch, 0, target),
            Move::ShiftWithNeighbours => {
                let neighbours = 1 + self.draft.rng.below(3);
                self.shift(slot, batch, neighbours, target)
            }
            Move::Swap => self.swap(slot, target.node, 0.5),
            Move::Refill => self.refill(slot, target.node),
            Move::Drain => self.drain(slot),
        }
    }

    fn shift(&mut self, from: usize, batch: Batch, neighbours: usize, target: Target) -> Option<()> {
        let (profiles, source) = (&self.draft.state.groups.profiles, self.draft.state.workers[from].node);
        let first = Batch { count: self.sample().part_of(batch.count), ..batch };
        let profile = self.sample().variant_of(batch.profile);
        if target.slot == Some(from) && profile == batch.profile {
            return None;
        }
        self.draft.remove(from, first);
        let mut moving = vec![Batch { profile, ..first }];
        let share = if self.draft.rng.chance(0.5) { 1.0 } else { first.count as f64 / batch.count as f64 };
        for _ in 0..neighbours {
            let leader = profiles[self.draft.rng.pick(&moving).profile].group;
            let Some(group) = self.sample().neighbour(leader).filter(|&it| self.draft.may_leave(it, source)) else {
                continue;
            };
            let batches = &self.draft.state.workers[from].batches;
            let Some(&batch) = batches.iter().find(|batch| profiles[batch.profile].group == group) else { continue };
            let batch = Batch { count: (batch.count as f64 * share).ceil() as usize, ..batch };
            self.draft.remove(from, batch);
            moving.push(batch);
        }
        force_into(self.draft, moving, Some(from), target)?;
        self.finish(Some(source), None)?;
        if self.draft.rng.chance(0.3) {
            self.pull_neighbours(source);
        }
        Some(())
    }

    /// Two workers trade one executor each. Unlike a shift, that keeps the workers of a spread topology equally large.
    fn exchange(&mut self, from: usize, batch: Batch, target: Target) -> Option<()> {
        let Draft { state, rng, .. } = &mut *self.draft;
        let topology = state.workers[from].topology?;
        let slot = target.slot.or_else(|| state.workers_on(target.node, topology).next());
        let slot = slot.filter(|&slot| slot != from && state.workers[slot].topology == Some(topology))?;
        let other = rng.pick(&state.workers[slot].batches);
        let (group, source) = (state.groups.profiles[other.profile].group, state.workers[from].node);
        self.draft.may_leave(group, target.node).then_some(())?;
        let [leaving, returning] = [batch, other].map(|batch| Batch { count: 1, ..batch });
        self.draft.remove(from, leaving);
        self.draft.remove(slot, returning);
        force_into(self.draft, vec![leaving], Some(from), Target { slot: Some(slot), ..target })?;
        force_into(self.draft, vec![returning], Some(slot), Target { node: source, slot: Some(from) })?;
        self.finish(Some(source), None)
    }

    /// Forces some executors that have no worker onto a node.
    fn insert_waiting(&mut self) -> Option<()> {
        let (g, metric) = (self.draft.rng.pick(&self.draft.removed), self.metric);
        let (group, waiting) = (&self.draft.state.groups[g], self.draft.state.waiting[g]);
        let profile = self.sample().variant_of(group.profiles.start);
        let incoming = vec![Batch { profile, count: self.sample().part_of(waiting) }];
        let slots = &self.draft.state.topologies[group.topology].slots;
        let from = (!slots.is_empty()).then(|| self.draft.rng.pick(slots));
        let target = match from {
            Some(slot) if self.draft.rng.chance(0.4) => {
                Target { node: self.draft.state.workers[slot].node, slot: from }
            }
            Some(slot) => self.sample().target(g, slot, metric),
            None => Target { node: self.draft.rng.pick(&self.draft.scope.nodes), slot: None },
        };
        force_into(self.draft, incoming, from, target)?;
        self.finish(None, None)
    }

    /// Sends running executors back to where they really run, and evicts what has taken their room.
    fn return_home(&mut self) -> Option<()> {
        let Draft { state, scope, rng, .. } = &mut *self.draft;
        let moved = rotated(&scope.movable, rng.unit()).inspect(|_| state.count_steps(3)).copied().find(|&group| {
            state.home(group).is_some_and(|(slot, profile)| {
                let worker = &state.workers[slot];
                let at_home = || worker.batches.iter().find(|it| it.profile == profile).map_or(0, |it| it.count);
                worker.changes > 0 && at_home() < state.groups[group].executors.len()
            })
        })?;
        let ((home, profile), topology) = (state.home(moved)?, state.groups[moved].topology);
        let is_away = |(slot, batch): &(usize, Batch)| (*slot, batch.profile) != (home, profile);
        let (from, batch) = (0..4).find_map(|_| self.sample().movable_batch_of(moved).filter(is_away))?;
        let (count, source) = (self.sample().part_of(batch.count), self.draft.state.workers[from].node);
        self.draft.remove(from, Batch { count, ..batch });
        if self.draft.state.workers[home].topology.is_some_and(|other| other != topology) {
            self.draft.clear_worker(home);
        }
        let target = Target { node: self.draft.state.workers[home].node, slot: Some(home) };
        force_into(self.draft, vec![Batch { profile, count }], Some(from), target)?;
        self.finish(Some(source), None)
    }

    /// Swaps all workers of the node of `slot` with those of `other` or, with `chance_of_one`, just one of each.
    fn swap(&mut self, slot: usize, other: usize, chance_of_one: f64) -> Option<()> {
        let Draft { state, rng, .. } = &mut *self.draft;
        let node = Some(state.workers[slot].node).filter(|&node| node != other)?;
        let mut slots = [state.nodes[node].slots.clone(), state.nodes[other].slots.clone()];
        if rng.chance(chance_of_one) {
            let one = rotated(&slots[1], rng.unit()).next().copied();
            slots = [vec![slot], Vec::from_iter(one)];
        }
        let workers = slots.map(|slots| Vec::from_iter(slots.into_iter().map(|slot| self.draft.clear_worker(slot))));
        for (workers, node) in workers.into_iter().zip([other, node]) {
            workers.iter().for_each(|batches| self.relocate_worker(batches, node));
        }
        let preferred = self.draft.rng.pick(&[node, other]);
        self.finish(Some(preferred), None)?;
        if self.draft.rng.chance(0.5) {
            self.pull_neighbours(node);
            self.pull_neighbours(other);
        }
        Some(())
    }

    /// Puts a removed worker's executors on a node. They join a worker there, unless a heap limit, a rule or a restart
    /// could make a worker of their own better.
    fn relocate_worker(&mut self, batches: &[Batch], node: usize) {
        let state = &self.draft.state;
        let Some(first) = batches.first().map(|batch| state.groups.profiles[batch.profile].group) else { return };
        let (group, topology) = (&state.groups[first], &state.deployment.topologies[state.groups[first].topology]);
        let may_merge = topology.worker_heap_mb.is_none() && topology.rules.is_empty() && group.home.is_none();
        let existing = state.workers_on(node, group.topology).next();
        let new = || self.draft.constraints().new_slot(first, node);
        let Some(slot) = existing.filter(|_| may_merge).or_else(new).or(existing) else { return };
        for &Batch { profile, count } in batches {
            let room = self.draft.constraints().room(profile, slot);
            self.draft.state.add(slot, profile, count.min(room));
        }
    }

    fn refill(&mut self, slot: usize, other: usize) -> Option<()> {
        let mut nodes = vec![self.draft.state.workers[slot].node, other];
        if self.draft.rng.chance(0.3) {
            let group = self.sample().group();
            nodes.extend(self.sample().batch_of(group).map(|(slot, _)| self.draft.state.workers[slot].node));
        }
        nodes.iter().for_each(|&node| self.draft.clear_node(node));
        let mut groups = self.draft.removed.clone();
        groups.sort_unstable();
        groups.dedup();
        for &node in rotated(&nodes, self.draft.rng.unit()) {
            Constructor::new(self.draft).fill_node(node, &groups, FillOrder::ByAffinity);
        }
        self.finish(None, None)
    }

    fn drain(&mut self, slot: usize) -> Option<()> {
        let node = self.draft.state.workers[slot].node;
        if self.draft.rng.chance(0.5) {
            self.draft.clear_node(node);
        } else {
            self.draft.clear_worker(slot);
        }
        self.finish(None, Some(node))
    }

    /// Fills the room that a move has left on a node with neighbours of its executors, where that cuts traffic.
    fn pull_neighbours(&mut self, node: usize) -> Option<()> {
        for _ in 0..3 {
            let Draft { state, rng, .. } = &mut *self.draft;
            let slot = *rotated(&state.nodes[node].slots, rng.unit()).next()?;
            let resident = state.groups.profiles[rng.pick(&state.workers[slot].batches).profile].group;
            let g = self.sample().neighbour(resident)?;
            let Some((from, batch)) = self.sample().movable_batch_of(g) else { continue };
            let count = self.draft.constraints().room(batch.profile, slot).min(batch.count);
            let (group, state) = (&self.draft.state.groups[g], &mut self.draft.state);
            if count > 0 && affinity(state, group, slot) > affinity(state, group, from) {
                state.remove(from, batch.profile, count);
                state.add(slot, batch.profile, count);
            }
        }
        Some(())
    }

    /// Ends a move by placing the executors that it removed: mostly on `preferred`, and never on `avoided`.
    fn finish(&mut self, preferred: Option<usize>, avoided: Option<usize>) -> Option<()> {
        let allows_waiting = self.allows_waiting();
        (Constructor::new(self.draft).place_removed(preferred, avoided, allows_waiting) || allows_waiting).then_some(())
    }
}
