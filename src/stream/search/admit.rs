//! Which topologies run when not all can: by rank, with the least eviction.

use std::cmp::Reverse;

use super::Search;
use super::anneal::HEAT;
use super::figures::Figure;
use crate::schedule::Budget;
use crate::stream::deployment::{CPU, MEMORY, SLACK};
use crate::stream::policy::{Current, Proposal};
use crate::stream::shortage::Shortage;

/// Lower is better: within the owner's guarantee, then the priority.
type Standing = (bool, u32);

impl Search<'_> {
    /// Gives every executor of some topologies a seat, and none of the others. Running executors move only if
    /// `may_move`, and only if there is no other way.
    pub fn admit(&mut self, current: &Current, may_move: bool, evict: bool) -> Proposal {
        let (deployment, mut budget) = (self.state.deployment, self.budget(4.0));
        let standings = self.standings(current);
        let runs = |topology: usize| current.seats.runs(topology);
        let mut queue: Vec<usize> = (0..standings.len()).filter(|&t| !current.seats.is_whole(t)).collect();
        queue.sort_by_key(|&topology| (standings[topology], !runs(topology)));
        let mut proposal = Proposal::from(current.seats.clone());
        let untouched = self.state.snapshot();
        if budget.share(0.5, |budget| self.seat(&queue, false, budget)) {
            return proposal;
        }
        self.state.restore(&untouched);
        // What is left of a topology keeps its seats until its turn comes.
        queue.iter().filter(|&&topology| !runs(topology)).for_each(|&topology| self.state.want(topology, false));
        self.deferred = queue.clone();
        for &topology in &queue {
            self.deferred.retain(|&other| other != topology);
            self.state.want(topology, !proposal.evicted.contains(&topology));
            if self.is_cancelled() || !self.state.tenancies[topology].is_wanted {
                continue;
            }
            let Err(left) = self.try_to_seat(topology, may_move, &mut budget) else { continue };
            let is_lesser = |&other: &usize| evict && runs(other) && standings[other] > standings[topology];
            let mut lesser: Vec<usize> = self.state.wanted().filter(is_lesser).collect();
            lesser.sort_by_key(|&other| (standings[other], Reverse(deployment.topologies[other].executor_count())));
            if let Some(victims) = self.evict_for(topology, lesser, may_move, &mut budget) {
                proposal.evicted.extend(victims);
                continue;
            }
            self.state.want(topology, false);
            let (others, workers) = (self.state.assignment(), deployment.topologies[topology].workers);
            proposal.unplaced.push((topology, Shortage::of(self.judge, &others, topology, workers, left)));
        }
        proposal
    }

    /// Stops all of `lesser`, then spares one after another for as long as the newcomer still fits.
    fn evict_for(
        &mut self,
        topology: usize,
        lesser: Vec<usize>,
        may_move: bool,
        budget: &mut Budget,
    ) -> Option<Vec<usize>> {
        let (before, mut found) = (self.state.snapshot(), None);
        let mut victims = lesser.clone();
        for spared in [None].into_iter().chain(lesser.into_iter().map(Some)) {
            let fewer: Vec<usize> = victims.iter().copied().filter(|&victim| Some(victim) != spared).collect();
            fewer.iter().for_each(|&victim| self.state.want(victim, false));
            if !fewer.is_empty() && !self.is_cancelled() && self.try_to_seat(topology, may_move, budget).is_ok() {
                (victims, found) = (fewer, Some(self.state.snapshot()));
            }
            self.state.restore(&before);
            found.as_ref()?;
        }
        self.state.restore(&found?);
        Some(victims)
    }

    /// If it fails, nothing has changed, and it says how many executors found no room.
    fn try_to_seat(&mut self, topology: usize, may_move: bool, budget: &mut Budget) -> Result<(), usize> {
        let (before, overdraft) = (self.state.snapshot(), self.read(Figure::Overdraft).value);
        if budget.share(0.1, |budget| self.seat(&[topology], false, budget)) {
            return Ok(());
        }
        let left = self.waiting();
        self.state.restore(&before);
        if may_move && budget.share(0.1, |budget| self.seat(&[topology], true, budget)) {
            budget.share(0.1, |budget| self.descend(&[(Figure::Overdraft, 1.0)], HEAT, budget));
            if self.read(Figure::Overdraft).value <= overdraft {
                return Ok(());
            }
        }
        self.state.restore(&before);
        Err(left)
    }

    /// Greedily, then by first fit, then by searching. A greedy start that fails proves nothing.
    fn seat(&mut self, topologies: &[usize], may_move: bool, budget: &mut Budget) -> bool {
        const ATTEMPTS: usize = 6;
        self.allow_moves(false);
        let is_hopeless = self.is_hopeless();
        for attempt in 0..ATTEMPTS {
            self.allow_moves(false);
            let mut order = if attempt == 0 { topologies.to_vec() } else { self.shuffled_topologies() };
            order.iter().for_each(|&topology| self.lift_topology(topology));
            if attempt == 1 {
                order.sort_unstable();
                order.iter().for_each(|&topology| self.first_fit(topology));
            } else {
                order.iter().for_each(|&topology| self.build(topology, 0.1 * attempt as f64));
            }
            self.allow_moves(may_move);
            let share = if attempt < 2 || is_hopeless { 0.0 } else { 1.0 / (ATTEMPTS - attempt) as f64 };
            if budget.share(share, |budget| self.seat_all(budget)) {
                return true;
            }
            if is_hopeless || (attempt > 0 && budget.is_spent()) {
                break;
            }
        }
        false
    }

    /// Whether what waits needs more than is free, or than any node has.
    fn is_hopeless(&self) -> bool {
        let (state, rows) = (&self.state, self.state.rows);
        let Some(needs) = self.needs_of_waiting(&self.movable) else { return false };
        let free =
            |resource: usize| self.nodes.iter().map(|&node| state.hosts[node].free[resource].max(0.0)).sum::<f64>();
        let fits = |kind| self.nodes.iter().any(|&node| state.room_when_empty(kind, node) > 0);
        // Another variant of an executor that has a seat might free what is short.
        let is_fixed = rows.kinds.len() == rows.rows.len();
        self.movable.iter().any(|&row| state.waiting[row] > 0 && !rows.rows[row].kinds.clone().any(fits))
            || (is_fixed
                && needs.iter().enumerate().any(|(resource, need)| *need > free(resource) * (1.0 + 1e-9) + SLACK))
    }

    /// An owner's topologies use up its guarantee in the order of their priorities.
    fn standings(&self, current: &Current) -> Vec<Standing> {
        let deployment = self.state.deployment;
        let mut left: Vec<_> = deployment.owners.iter().map(|o| [o.guaranteed_cpu, o.guaranteed_memory_mb]).collect();
        let mut order = Vec::from_iter(0..deployment.topologies.len());
        order.sort_by_cached_key(|&t| (deployment.topologies[t].priority, !current.seats.runs(t)));
        let mut standings = vec![(true, 0); order.len()];
        for (t, topology) in order.into_iter().map(|t| (t, &deployment.topologies[t])) {
            let is_guaranteed = topology.owner.is_some_and(|o| {
                let owner = &deployment.owners[o];
                left[o] = [left[o][0] - topology.least_need(CPU), left[o][1] - topology.least_need(MEMORY)];
                let promised = [owner.guaranteed_cpu, owner.guaranteed_memory_mb].into_iter().zip(left[o]);
                let mut promised = promised.filter(|(promised, _)| *promised > 0.0).peekable();
                promised.peek().is_some() && promised.all(|(_, left)| left >= -SLACK)
            });
            standings[t] = (!is_guaranteed, topology.priority);
        }
        standings
    }
}
