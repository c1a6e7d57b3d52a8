//! Spreading a topology as evenly as Storm's default scheduler does, within the declared capacities and rules.
//!
//! For example, `a` with 2 executors and `b` with 4 ask for 4 workers on three empty nodes. The workers open on nodes
//! 0, 1, 2 and 0, and get `a b`, `a b`, `b` and `b`. The search may then rearrange executors to cut traffic, but only
//! if no measure of [`Unevenness`] gets worse.

use std::cmp::Reverse;

use super::constraints::Constraints;
use super::draft::Draft;
use super::state::{State, Worker};

/// The ways in which spread topologies can be uneven, the most important first. Lower is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unevenness {
    /// Workers that were asked for and do not run.
    MissingWorkers,
    /// Workers of one topology that share a node.
    SharedNodes,
    /// Workers on busy nodes, while other nodes have more free slots.
    BusyNodes,
    /// Differences in the workers' numbers of executors.
    WorkerSizes,
    /// Running workers that an executor joins or leaves.
    Restarts,
    /// Differences in the workers' shares of each component.
    ComponentShares,
}

impl Unevenness {
    pub const ALL: [Self; 6] = [
        Self::MissingWorkers,
        Self::SharedNodes,
        Self::BusyNodes,
        Self::WorkerSizes,
        Self::Restarts,
        Self::ComponentShares,
    ];

    pub fn of(self, state: &State) -> f64 {
        state.count_steps(state.topologies.len());
        state.admitted().filter(|&topology| state.is_spread(topology)).map(|t| self.of_topology(state, t)).sum()
    }

    fn of_topology(self, state: &State, t: usize) -> f64 {
        let (topology, slots) = (&state.deployment.topologies[t], &state.topologies[t].slots);
        let workers = slots.iter().map(|&slot| &state.workers[slot]);
        let workers = workers.inspect(|worker| state.count_steps(2 + worker.batches.len()));
        match self {
            Self::MissingWorkers => topology.workers.saturating_sub(slots.len()) as f64,
            Self::SharedNodes => workers.map(|worker| state.workers_on(worker.node, t).count() as f64 - 1.0).sum(),
            Self::BusyNodes => {
                // Each worker is credited with the slots that were free when it took its own.
                let credit = |worker: &Worker| {
                    let spread = state.topologies_on(worker.node).filter(|&other| state.is_spread(other)).count();
                    state.free_slots(worker.node) as f64 + (spread as f64 + 1.0) / 2.0
                };
                -workers.map(credit).sum::<f64>()
            }
            Self::WorkerSizes => workers.map(|worker| (worker.executors() as f64).powi(2)).sum(),
            Self::Restarts => workers.filter(|worker| worker.is_running && worker.changes > 0).count() as f64,
            Self::ComponentShares => {
                let (mut counts, mut squares) = (vec![0.0_f64; topology.components.len()], 0.0);
                for worker in workers {
                    let batches =
                        || worker.batches.iter().map(|it| (state.groups.of_profile(it.profile).component, it.count));
                    batches().for_each(|(component, count)| counts[component] += count as f64);
                    batches().for_each(|(component, _)| squares += std::mem::take(&mut counts[component]).powi(2));
                }
                squares
            }
        }
    }
}

/// A worker that could take the next executor.
struct Candidate {
    slot: usize,
    executors: usize,
    /// Whether one more executor would restart it.
    is_untouched: bool,
    /// Its executors of the component that is being placed.
    of_component: usize,
}

impl Candidate {
    fn new(state: &State, group: usize, slot: usize) -> Self {
        let (groups, worker) = (state.groups, &state.workers[slot]);
        state.count_steps(1 + worker.batches.len());
        let alike =
            worker.batches.iter().filter(|it| groups.of_profile(it.profile).component == groups[group].component);
        let of_component = alike.map(|batch| batch.count).sum();
        Self { slot, executors: worker.executors(), is_untouched: worker.is_untouched(), of_component }
    }
}

/// Places a topology's waiting executors round robin: into new workers first, and then into the smallest.
pub fn spread(draft: &mut Draft, topology: usize) {
    let (groups, mut new_workers) = (draft.state.groups, slots_for(draft, topology));
    let mut order = Vec::from_iter(groups.topologies[topology].groups.clone().filter(|&g| draft.state.waiting[g] > 0));
    order.sort_by(|&a, &b| groups[b].size.total_cmp(&groups[a].size));
    let state = &mut draft.state;
    for &group in &order {
        let slots = state.topologies[topology].slots.iter();
        let mut candidates = Vec::from_iter(slots.map(|&slot| Candidate::new(state, group, slot)));
        while state.waiting[group] > 0 && !state.is_cancelled() {
            if let Some((slot, profile)) =
                (new_workers > 0).then(|| new_worker(state, &draft.scope.nodes, group)).flatten()
            {
                state.add(slot, profile, 1);
                candidates.push(Candidate::new(state, group, slot));
                new_workers -= 1;
                continue;
            }
            state.count_steps(candidates.len());
            let key = |it: &Candidate| (it.executors, it.is_untouched, it.of_component);
            let Some(at) = (0..candidates.len()).min_by_key(|&at| key(&candidates[at])) else { break };
            let chosen = &mut candidates[at];
            match fitting_profile(state, group, chosen.slot) {
                Some(profile) => {
                    state.add(chosen.slot, profile, 1);
                    (chosen.executors, chosen.of_component) = (chosen.executors + 1, chosen.of_component + 1);
                    chosen.is_untouched = false;
                }
                None => drop(candidates.remove(at)),
            }
        }
    }
    draft.removed.extend(order);
}

/// The free slots that a topology may take. It leaves enough for the topologies that have no worker yet.
fn slots_for(Draft { state, scope, .. }: &Draft, topology: usize) -> usize {
    state.count_steps(scope.nodes.len() + state.topologies.len());
    let free: usize = scope.nodes.iter().map(|&node| state.free_slots(node)).sum();
    let others = state.admitted().chain(scope.deferred.iter().copied());
    let waiting = others.filter(|&other| other != topology && state.topologies[other].slots.is_empty());
    let reserved: usize = waiting.map(|other| state.groups.topologies[other].min_workers).sum();
    free.saturating_sub(reserved).max(usize::from(state.topologies[topology].slots.is_empty()))
}

/// A free slot on the node with the fewest workers of the group's topology, and then with the most free slots.
fn new_worker(state: &State, nodes: &[usize], group: usize) -> Option<(usize, usize)> {
    let topology = state.groups[group].topology;
    let nodes = nodes.iter().copied().take_while(|_| state.has_spare_worker(topology));
    let slots = nodes.filter_map(|node| Constraints(state).new_slot(group, node));
    slots.filter_map(|slot| Some((slot, fitting_profile(state, group, slot)?))).min_by_key(|&(slot, _)| {
        let node = state.workers[slot].node;
        (state.workers_on(node, topology).count(), Reverse(state.free_slots(node)))
    })
}

fn fitting_profile(state: &State, group: usize, slot: usize) -> Option<usize> {
    state.groups[group].profiles.clone().find(|&profile| Constraints(state).room(profile, slot) > 0)
}
