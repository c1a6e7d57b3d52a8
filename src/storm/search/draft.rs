//! The placement that the search works on, with what may move in it and where.

use super::constraints::Constraints;
use super::groups::Groups;
use super::state::{Batch, State};
use crate::schedule::Rng;
use crate::storm::judge::Judge;
use crate::storm::policy::{Current, Policy};

pub struct Draft<'a> {
    pub state: State<'a>,
    pub scope: Scope,
    pub rng: Rng,
    /// The groups from which the current move has removed executors. They must be placed again before it ends.
    pub removed: Vec<usize>,
}

/// What the search may change.
#[derive(Default)]
pub struct Scope {
    /// The nodes that can take executors.
    pub nodes: Vec<usize>,
    /// The same nodes, by rack.
    pub racks: Vec<Vec<usize>>,
    /// The groups that may move.
    pub movable: Vec<usize>,
    /// The same groups, repeated once for each executor, for weighted sampling.
    pub movable_executors: Vec<usize>,
    is_movable: Vec<bool>,
    /// The topologies that admission has not reached yet. Their executors stay as they are.
    pub deferred: Vec<usize>,
    pub max_moves: Option<usize>,
    pub max_restarts: Option<usize>,
}

impl Scope {
    /// Whether a group's executors may leave this node.
    pub fn may_leave(&self, state: &State, group: usize, node: usize) -> bool {
        self.is_movable[group] && state.deployment.nodes[node].schedulable
    }

    /// Whether there is nothing to move, or nowhere to move it.
    pub fn is_empty(&self) -> bool {
        self.movable.is_empty() || self.nodes.is_empty()
    }
}

impl<'a> Draft<'a> {
    pub fn new(judge: &'a Judge<'a>, groups: &'a Groups, current: &Current, policy: &Policy) -> Self {
        let (deployment, rebalance) = (judge.deployment, policy.rebalance.unwrap_or_default());
        let nodes = deployment.nodes.iter().enumerate().filter(|(_, node)| node.schedulable && node.slots > 0);
        let mut racks = vec![Vec::new(); deployment.racks.len()];
        nodes.clone().for_each(|(n, node)| racks[node.rack].push(n));
        let scope = Scope {
            nodes: nodes.map(|(node, _)| node).collect(),
            racks,
            max_moves: rebalance.max_moves.map(|max| max.saturating_sub(current.lost.len())),
            max_restarts: rebalance.max_restarts,
            ..Scope::default()
        };
        Self { state: State::new(judge, groups), scope, rng: Rng::new(), removed: Vec::new() }
    }

    pub fn constraints(&self) -> Constraints<'_> {
        Constraints(&self.state)
    }

    /// Recomputes which groups may move: always the new executors, and the running ones too if `of_running`.
    pub fn allow_moves(&mut self, of_running: bool) {
        let (groups, scope) = (&self.state.groups.all, &mut self.scope);
        let mut is_due: Vec<bool> = self.state.topologies.iter().map(|topology| topology.is_admitted).collect();
        scope.deferred.iter().for_each(|&topology| is_due[topology] = false);
        scope.is_movable = groups.iter().map(|it| is_due[it.topology] && (of_running || it.home.is_none())).collect();
        scope.movable = (0..groups.len()).filter(|&group| scope.is_movable[group]).collect();
        scope.movable_executors =
            scope.movable.iter().flat_map(|&g| groups[g].executors.iter().map(move |_| g)).collect();
        self.state.count_steps(groups.len() + scope.movable_executors.len());
    }

    pub fn may_leave(&self, group: usize, node: usize) -> bool {
        self.scope.may_leave(&self.state, group, node)
    }

    /// The number of movable executors that have no worker.
    pub fn waiting(&self) -> usize {
        self.scope.movable.iter().map(|&group| self.state.waiting[group]).sum()
    }

    /// The topologies that have movable executors, in random order.
    pub fn shuffled_topologies(&mut self) -> Vec<usize> {
        let mut topologies = Vec::from_iter(self.scope.movable.iter().map(|&group| self.state.groups[group].topology));
        topologies.dedup();
        (1..topologies.len()).for_each(|at| topologies.swap(at, self.rng.below(at + 1)));
        topologies
    }

    pub fn remove(&mut self, slot: usize, Batch { profile, count }: Batch) {
        self.state.remove(slot, profile, count);
        self.removed.push(self.state.groups.profiles[profile].group);
    }

    /// Removes a worker's movable executors whose group passes `filter`, and returns them.
    pub fn remove_matching(&mut self, slot: usize, filter: impl Fn(usize) -> bool) -> Vec<Batch> {
        let (worker, profiles) = (&self.state.workers[slot], &self.state.groups.profiles);
        let leaves = |group: usize| self.may_leave(group, worker.node) && filter(group);
        let batches = Vec::from_iter(worker.batches.iter().filter(|it| leaves(profiles[it.profile].group)).copied());
        self.state.count_steps(10 + worker.batches.len());
        batches.iter().for_each(|&batch| self.remove(slot, batch));
        batches
    }

    /// Removes all of a worker's movable executors, and returns them.
    pub fn clear_worker(&mut self, slot: usize) -> Vec<Batch> {
        self.remove_matching(slot, |_| true)
    }

    pub fn clear_node(&mut self, node: usize) {
        for slot in self.state.nodes[node].slots.clone() {
            self.clear_worker(slot);
        }
    }

    pub fn clear_topology(&mut self, topology: usize) {
        for slot in self.state.topologies[topology].slots.clone() {
            self.clear_worker(slot);
        }
    }
}

/// Iterates over all items, starting at the fraction `offset` of the slice and wrapping round.
pub fn rotated<T>(items: &[T], offset: f64) -> impl Iterator<Item = &T> {
    let (before, after) = items.split_at((offset * items.len() as f64) as usize);
    after.iter().chain(before)
}
