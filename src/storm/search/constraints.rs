//! The hard constraints: capacities, worker heaps, rules, isolation and owners' pools.

use super::state::State;
use crate::storm::deployment::{EPSILON, Level, UNLIMITED, how_many_fit};
use crate::storm::topology::Constraint;

/// Answers how many more executors may go where, in a given state.
#[derive(Clone, Copy)]
pub struct Constraints<'s>(pub &'s State<'s>);

impl Constraints<'_> {
    /// How many executors of a profile fit in a slot. Their topology must hold the slot or be allowed to open it.
    pub fn room(self, profile: usize, slot: usize) -> usize {
        match self.node_room(profile, self.0.workers[slot].node) {
            0 => 0,
            room => room.min(self.worker_room(profile, slot)),
        }
    }

    /// How many fit in what is left of a node's resources.
    pub fn node_room(self, profile: usize, node: usize) -> usize {
        let (Self(state), used) = (self, &self.0.nodes[node]);
        state.count_steps(1 + used.free.len());
        let allowed = self.max_executors(node).saturating_sub(used.executors);
        let amounts = used.free.iter().zip(&state.groups.profiles[profile].needs);
        amounts.fold(allowed, |room, (&free, &need)| room.min(how_many_fit(free, need)))
    }

    /// How many the worker's heap and the rules allow.
    pub fn worker_room(self, profile: usize, slot: usize) -> usize {
        let heap = how_many_fit(self.heap_limit(profile) - self.0.workers[slot].heap, self.0.groups.memory(profile));
        if heap == 0 { 0 } else { heap.min(self.rule_room(profile, slot).max(0) as usize) }
    }

    /// How many would fit in one worker if the node were empty.
    pub fn room_when_empty(self, profile: usize, node: usize) -> usize {
        let Self(state) = self;
        let allowed =
            self.max_executors(node).min(how_many_fit(self.heap_limit(profile), state.groups.memory(profile)));
        let needs = state.groups.profiles[profile].needs.iter().enumerate();
        needs.fold(allowed, |room, (r, &need)| room.min(how_many_fit(state.deployment.usable(node, r), need)))
    }

    pub fn heap_limit(self, profile: usize) -> f64 {
        let topology = self.0.groups.of_profile(profile).topology;
        self.0.deployment.topologies[topology].worker_heap_mb.unwrap_or(f64::INFINITY)
    }

    pub fn max_executors(self, node: usize) -> usize {
        let deployment = self.0.deployment;
        if deployment.nodes[node].schedulable {
            deployment.limits.max_executors_per_node.unwrap_or(UNLIMITED)
        } else {
            0
        }
    }

    /// How many the rules allow in a slot. A negative number counts the executors that already break a rule there.
    pub fn rule_room(self, profile: usize, slot: usize) -> isize {
        let (Self(state), group) = (self, self.0.groups.of_profile(profile));
        let mut room = UNLIMITED as isize;
        for rule in group.rules.iter().map(|&rule| &state.deployment.topologies[group.topology].rules[rule]) {
            if state.is_cancelled() {
                return 0;
            }
            let mut conflicts = 0;
            for &other in &state.topologies[group.topology].slots {
                state.count_steps(1);
                // `together` conflicts with executors outside the scope, and the other rules with those inside it.
                if self.share_scope(rule.level, slot, other) == (rule.constraint == Constraint::Together) {
                    continue;
                }
                state.count_steps(2 * state.workers[other].batches.len());
                for batch in &state.workers[other].batches {
                    let component = state.groups.of_profile(batch.profile).component;
                    let counts = match rule.constraint {
                        Constraint::Spread(_) => component == group.component,
                        Constraint::Apart if component == group.component => false,
                        Constraint::Apart | Constraint::Together => rule.components.binary_search(&component).is_ok(),
                    };
                    conflicts += if counts { batch.count as isize } else { 0 };
                }
            }
            room = room.min(match rule.constraint {
                Constraint::Spread(max) => max as isize - conflicts,
                _ if conflicts > 0 => -conflicts,
                _ => room,
            });
        }
        room
    }

    fn share_scope(self, level: Level, a: usize, b: usize) -> bool {
        let node = |slot: usize| self.0.workers[slot].node;
        match level {
            Level::Worker => a == b,
            Level::Node => node(a) == node(b),
            Level::Rack => self.0.deployment.nodes[node(a)].rack == self.0.deployment.nodes[node(b)].rack,
        }
    }

    /// A free slot of this node in which the group's topology may start another worker.
    pub fn new_slot(self, group: usize, node: usize) -> Option<usize> {
        let (Self(state), group) = (self, &self.0.groups[group]);
        state.count_steps(2 + state.nodes[node].slots.len());
        if !(state.has_spare_worker(group.topology) && state.free_slots(node) > 0 && self.admits(node, group.topology))
        {
            return None;
        }
        let (first, is_free) = (state.nodes[node].first_slot, |&slot: &usize| state.workers[slot].topology.is_none());
        let free = || (first..first + state.deployment.nodes[node].slots).filter(is_free);
        // Another running worker's slot is taken last, so that its executors can still return to it.
        let home = group.home.filter(|home| home.node == node).map(|home| first + home.slot).filter(is_free);
        home.or_else(|| free().find(|&slot| !state.workers[slot].is_running)).or_else(|| free().next())
    }

    /// Whether isolation and the owners' pools let a topology onto a node.
    pub fn admits(self, node: usize, topology: usize) -> bool {
        let (Self(state), deployment) = (self, self.0.deployment);
        let tenant = deployment.tenant(topology);
        let is_new = || state.workers_on(node, topology).next().is_none();
        let is_full = |max| state.topologies[topology].nodes >= max && is_new();
        let pool_is_full =
            |(owner, max): (usize, usize)| state.pool_nodes[owner] >= max && !state.is_in_pool(node, owner);
        deployment.nodes[node].schedulable
            && state.topologies_on(node).all(|other| deployment.tenant(other) == tenant)
            && !deployment.topologies[topology].isolated_nodes.is_some_and(is_full)
            && !deployment.pool(topology).is_some_and(pool_is_full)
    }

    /// How badly the constraints are broken. Only the running placement can break them, since no move does.
    pub fn violation(self) -> f64 {
        /// One executor, worker or node too many weighs as much as this share of a capacity.
        const EACH: f64 = 0.1;
        let (Self(state), deployment) = (self, self.0.deployment);
        let beyond = |count: usize, max: Option<usize>| EACH * count.saturating_sub(max.unwrap_or(UNLIMITED)) as f64;
        let overflow = |over: f64, capacity: f64| if over > EPSILON { over / capacity.max(1.0) } else { 0.0 };
        let mut sum = 0.0;
        for (node, used) in state.nodes.iter().enumerate().filter(|(_, used)| used.executors > 0) {
            let capacities = used.free.iter().zip(&deployment.nodes[node].capacity);
            sum += capacities.map(|(free, &capacity)| overflow(-free, capacity)).sum::<f64>();
            sum += beyond(used.executors, deployment.limits.max_executors_per_node);
            let first = state.topologies_on(node).next().map(|topology| deployment.tenant(topology));
            let is_mixed = state.topologies_on(node).any(|topology| Some(deployment.tenant(topology)) != first);
            sum += if is_mixed { 1.0 + EACH * used.slots.len() as f64 } else { 0.0 };
        }
        for (topology, placed) in deployment.topologies.iter().zip(&state.topologies) {
            sum += beyond(placed.slots.len(), Some(topology.workers)) + beyond(placed.nodes, topology.isolated_nodes);
            for (slot, worker) in placed.slots.iter().map(|&slot| (slot, &state.workers[slot])) {
                sum += topology.worker_heap_mb.map_or(0.0, |max| overflow(worker.heap - max, max));
                let ruled = worker.batches.iter().filter(|_| !topology.rules.is_empty());
                sum += EACH * ruled.map(|batch| (-self.rule_room(batch.profile, slot)).max(0) as f64).sum::<f64>();
            }
            state.count_steps(1 + 2 * placed.slots.len());
        }
        state.count_steps(4 * state.nodes.len());
        let pools = deployment.owners.iter().zip(&state.pool_nodes);
        pools.fold(sum, |sum, (owner, &nodes)| sum + beyond(nodes, owner.max_nodes))
    }
}
