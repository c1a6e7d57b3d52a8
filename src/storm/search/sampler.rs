//! The random choices within a move: which executors go, how many, and where to.

use super::constraints::Constraints;
use super::draft::{Draft, Scope, rotated};
use super::metrics::Metric;
use super::state::{Batch, State};
use crate::schedule::Rng;
use crate::storm::deployment::EPSILON;

/// Reads the placement and draws random numbers. It changes nothing.
pub struct Sampler<'d> {
    state: &'d State<'d>,
    scope: &'d Scope,
    rng: &'d mut Rng,
}

/// Where a move sends executors: a node, and perhaps one of its slots.
#[derive(Clone, Copy)]
pub struct Target {
    pub node: usize,
    pub slot: Option<usize>,
}

impl<'d> Sampler<'d> {
    pub fn new(Draft { state, scope, rng, .. }: &'d mut Draft) -> Self {
        Self { state, scope, rng }
    }

    /// A slot and a batch in it to move. It favours the nodes that make the metric bad.
    pub fn source(&mut self, metric: Metric) -> Option<(usize, Batch)> {
        let state = self.state;
        let culprit = match metric {
            Metric::HardViolation if self.rng.chance(0.7) => {
                let is_overbooked = |&node: &usize| state.nodes[node].free.iter().any(|&free| free < -EPSILON);
                rotated(&self.scope.nodes, self.rng.unit()).copied().find(is_overbooked)
            }
            _ if metric.levels_load(state) && self.rng.chance(0.6) => Some(self.extreme_node(1.0)),
            _ => None,
        };
        let Some(node) = culprit.filter(|&node| state.nodes[node].executors > 0) else {
            let group = self.group();
            return self.movable_batch_of(group);
        };
        let slot = self.rng.pick(&state.nodes[node].slots);
        let batch = self.rng.pick(&state.workers[slot].batches);
        self.scope.may_leave(state, state.groups.profiles[batch.profile].group, node).then_some((slot, batch))
    }

    /// The fullest of a few random nodes or, with a negative `sign`, the emptiest.
    fn extreme_node(&mut self, sign: f64) -> usize {
        let mut extreme = self.rng.pick(&self.scope.nodes);
        for _ in 0..self.rng.length(self.scope.nodes.len().min(64)) {
            let node = self.rng.pick(&self.scope.nodes);
            self.state.count_steps(2);
            if sign * self.state.utilization(node) > sign * self.state.utilization(extreme) {
                extreme = node;
            }
        }
        extreme
    }

    /// A movable group. Half the time, its chance is in proportion to its executors.
    pub fn group(&mut self) -> usize {
        let choices = if self.rng.chance(0.5) { &self.scope.movable } else { &self.scope.movable_executors };
        self.rng.pick(choices)
    }

    /// One of the slots in which a group has executors, and those executors.
    pub fn batch_of(&mut self, g: usize) -> Option<(usize, Batch)> {
        let (state, group) = (self.state, &self.state.groups[g]);
        let within = |slot: usize| {
            let batches = &state.workers[slot].batches;
            state.count_steps(1 + batches.len() / 2);
            batches.iter().find(|batch| group.profiles.contains(&batch.profile)).map(|&batch| (slot, batch))
        };
        let slots = &state.topologies[group.topology].slots;
        if state.waiting[g] == group.executors.len() {
            return None;
        }
        if group.executors.len() == 1 {
            return within(state.last_slot[g]);
        }
        let probed = (0..8).find_map(|_| within(self.rng.pick(slots)));
        probed.or_else(|| rotated(slots, self.rng.unit()).find_map(|&slot| within(slot)))
    }

    pub fn movable_batch_of(&mut self, group: usize) -> Option<(usize, Batch)> {
        self.batch_of(group).filter(|&(slot, _)| self.scope.may_leave(self.state, group, self.state.workers[slot].node))
    }

    /// A group that exchanges tuples with this one. Heavy streams are more likely than light ones.
    pub fn neighbour(&mut self, group: usize) -> Option<usize> {
        let (groups, group) = (self.state.groups, &self.state.groups[group]);
        let (is_by_weight, edges) = (self.rng.chance(0.6), group.endpoints.len() + group.partners.len());
        let mut left = self.rng.unit() * if is_by_weight { group.weight } else { edges as f64 };
        let mut is_drawn = |bytes: f64| {
            left -= if is_by_weight { bytes } else { 1.0 };
            left < 0.0
        };
        self.state.count_steps(4 + edges / 2);
        if let Some(end) = group.endpoints.iter().find(|end| is_drawn(end.bytes_per_s())) {
            return Some(self.rng.pick(&groups.topologies[group.topology].ends[end.stream][1 - end.side]));
        }
        group.partners.iter().find(|(_, bytes)| is_drawn(*bytes)).map(|&(partner, _)| partner)
    }

    /// Where to send executors from the slot `from`: to any node, to another worker of their node, or to a neighbour.
    pub fn target(&mut self, group: usize, from: usize, metric: Metric) -> Target {
        let state = self.state;
        let (topology, source) = (state.groups[group].topology, state.workers[from].node);
        let (anywhere, same_node) = match metric {
            Metric::NodeTraffic => (0.15, 0.02),
            Metric::WorkerTraffic => (0.02, 0.7),
            _ => (0.45, 0.05),
        };
        let slot = if self.rng.chance(anywhere) {
            None
        } else if self.rng.chance(same_node) {
            let mut slots = rotated(&state.nodes[source].slots, self.rng.unit()).copied();
            let sibling = slots.find(|&slot| slot != from && state.workers[slot].topology == Some(topology));
            sibling.or_else(|| Constraints(state).new_slot(group, source)).or(Some(from))
        } else {
            let peer = if self.rng.chance(0.8) { self.neighbour(group).unwrap_or(group) } else { group };
            (0..2).find_map(|_| self.batch_of(peer).map(|(slot, _)| slot).filter(|&slot| slot != from))
        };
        let Some(slot) = slot else {
            let is_levelling = metric.levels_load(state) && self.rng.chance(0.7);
            let node = if is_levelling { self.extreme_node(-1.0) } else { self.rng.pick(&self.scope.nodes) };
            // Joining a running worker would restart it, so a new worker is sometimes the better choice.
            let wants_new = state.restarts > 0 && self.rng.chance(0.3);
            return Target { node, slot: wants_new.then(|| Constraints(state).new_slot(group, node)).flatten() };
        };
        Target { node: state.workers[slot].node, slot: Some(slot) }
    }

    /// A node outside the rack of `source`, usually in a neighbour's rack. Of two such nodes it takes the emptier.
    pub fn node_in_other_rack(&mut self, group: usize, source: usize) -> Option<usize> {
        let (state, nodes) = (self.state, &self.state.deployment.nodes);
        let near = if self.rng.chance(0.8) {
            let neighbour = self.neighbour(group)?;
            self.batch_of(neighbour).map(|(slot, _)| state.workers[slot].node)?
        } else {
            self.rng.pick(&self.scope.nodes)
        };
        let rack = &self.scope.racks[nodes[near].rack];
        if rack.is_empty() || nodes[near].rack == nodes[source].rack {
            return None;
        }
        [self.rng.pick(rack), self.rng.pick(rack)].into_iter().min_by_key(|&node| state.nodes[node].executors)
    }

    /// One, some or all of `count`.
    pub fn part_of(&mut self, count: usize) -> usize {
        match self.rng.below(10) {
            0..4 => 1,
            4..7 => self.rng.length(count),
            _ => count,
        }
    }

    /// The same profile or, half the time, any profile of its group.
    pub fn variant_of(&mut self, profile: usize) -> usize {
        let profiles = &self.state.groups.of_profile(profile).profiles;
        if profiles.len() > 1 && self.rng.chance(0.5) {
            profiles.start + self.rng.below(profiles.len())
        } else {
            profile
        }
    }
}
