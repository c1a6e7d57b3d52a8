//! Spreading a topology as evenly as Storm's default scheduler does, within the declared capacities and rules.
//!
//! For example, `a` with 2 executors and `b` with 4 ask for 4 workers on three empty nodes. The workers open on nodes 0,
//! 1, 2 and 0, and get `a b`, `a b`, `b` and `b`. The search may then rearrange executors to cut traffic, but only if no
//! measure of [`Unevenness`] gets worse.

use std::cmp::Reverse;

use super::Search;
use super::state::{State, Worker};
use crate::stream::topology::Packing;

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
        state.spend(state.tenancies.len());
        state.wanted().filter(|&topology| state.is_spread(topology)).map(|t| self.of_topology(state, t)).sum()
    }

    fn of_topology(self, state: &State, t: usize) -> f64 {
        let (topology, slots) = (&state.deployment.topologies[t], &state.tenancies[t].open);
        let workers = slots.iter().map(|&slot| &state.workers[slot]);
        let workers = workers.inspect(|worker| state.spend(2 + worker.cells.len()));
        match self {
            Self::MissingWorkers => topology.workers.saturating_sub(slots.len()) as f64,
            Self::SharedNodes => workers.map(|worker| state.workers_on(worker.node, t).count() as f64 - 1.0).sum(),
            Self::BusyNodes => {
                // Each worker is credited with the slots that were free when it took its own.
                let credit = |worker: &Worker| {
                    let spread = state.guests(worker.node).filter(|&guest| state.is_spread(guest)).count();
                    state.free_slots(worker.node) as f64 + (spread as f64 + 1.0) / 2.0
                };
                -workers.map(credit).sum::<f64>()
            }
            Self::WorkerSizes => workers.map(|worker| (worker.executors() as f64).powi(2)).sum(),
            Self::Restarts => workers.filter(|worker| worker.is_running && worker.changes > 0).count() as f64,
            Self::ComponentShares => {
                let (mut counts, mut squares) = (vec![0.0_f64; topology.components.len()], 0.0);
                for worker in workers {
                    let cells = || worker.cells.iter().map(|cell| (state.rows.row_of(cell.kind).component, cell.count));
                    cells().for_each(|(component, count)| counts[component] += count as f64);
                    cells().for_each(|(component, _)| squares += std::mem::take(&mut counts[component]).powi(2));
                }
                squares
            }
        }
    }
}

/// A worker of the topology that is being spread.
struct Tally {
    slot: usize,
    executors: usize,
    /// Whether one more executor would restart it.
    is_untouched: bool,
    /// Its executors of the component that is being placed.
    of_component: usize,
}

impl Search<'_> {
    /// Places a topology's waiting executors round robin: into new workers first, and then into the smallest.
    pub fn spread(&mut self, topology: usize) {
        let (rows, mut new_workers) = (self.state.rows, self.slots_for(topology));
        let mut order = Vec::from_iter(rows.groups[topology].rows.clone().filter(|&row| self.state.waiting[row] > 0));
        order.sort_by(|&a, &b| rows.rows[b].size.total_cmp(&rows.rows[a].size));
        for &row in &order {
            let mut tallies =
                Vec::from_iter(self.state.tenancies[topology].open.iter().map(|&slot| self.tally(row, slot)));
            while self.state.waiting[row] > 0 && !self.is_cancelled() {
                if let Some((slot, kind)) = (new_workers > 0).then(|| self.new_worker(row)).flatten() {
                    self.state.put(slot, kind, 1);
                    tallies.push(self.tally(row, slot));
                    new_workers -= 1;
                    continue;
                }
                self.state.spend(tallies.len());
                let key = |tally: &Tally| (tally.executors, tally.is_untouched, tally.of_component);
                let Some(at) = (0..tallies.len()).min_by_key(|&at| key(&tallies[at])) else { break };
                let tally = &mut tallies[at];
                match self.fitting_kind(row, tally.slot) {
                    Some(kind) => {
                        self.state.put(tally.slot, kind, 1);
                        (tally.executors, tally.of_component) = (tally.executors + 1, tally.of_component + 1);
                        tally.is_untouched = false;
                    }
                    None => drop(tallies.remove(at)),
                }
            }
        }
        self.lifted.extend(order);
    }

    /// The free slots that a topology may take. It leaves enough for the topologies that have no worker yet.
    fn slots_for(&self, topology: usize) -> usize {
        let state = &self.state;
        state.spend(self.nodes.len() + state.tenancies.len());
        let free: usize = self.nodes.iter().map(|&node| state.free_slots(node)).sum();
        let others = state.wanted().chain(self.deferred.iter().copied());
        let waiting = others.filter(|&other| other != topology && state.tenancies[other].open.is_empty());
        let reserved: usize = waiting.map(|other| state.rows.groups[other].min_workers).sum();
        free.saturating_sub(reserved).max(usize::from(state.tenancies[topology].open.is_empty()))
    }

    /// A free slot on the node with the fewest workers of the row's topology, and then with the most free slots.
    fn new_worker(&self, row: usize) -> Option<(usize, usize)> {
        let (state, topology) = (&self.state, self.state.rows.rows[row].topology);
        let nodes = self.nodes.iter().copied().take_while(|_| state.has_spare_worker(topology));
        let slots = nodes.filter_map(|node| state.opening(row, node));
        slots.filter_map(|slot| Some((slot, self.fitting_kind(row, slot)?))).min_by_key(|&(slot, _)| {
            let node = state.workers[slot].node;
            (state.workers_on(node, topology).count(), Reverse(state.free_slots(node)))
        })
    }

    fn fitting_kind(&self, row: usize, slot: usize) -> Option<usize> {
        self.state.rows.rows[row].kinds.clone().find(|&kind| self.state.room(kind, slot) > 0)
    }

    fn tally(&self, row: usize, slot: usize) -> Tally {
        let (rows, worker) = (self.state.rows, &self.state.workers[slot]);
        self.state.spend(1 + worker.cells.len());
        let alike = worker.cells.iter().filter(|cell| rows.row_of(cell.kind).component == rows.rows[row].component);
        Tally {
            slot,
            executors: worker.executors(),
            is_untouched: worker.is_running && worker.changes == 0,
            of_component: alike.map(|cell| cell.count).sum(),
        }
    }
}

impl State<'_> {
    pub fn is_spread(&self, topology: usize) -> bool {
        self.deployment.topologies[topology].packing == Packing::Spread
    }

    fn free_slots(&self, node: usize) -> usize {
        self.deployment.nodes[node].slots - self.hosts[node].open.len()
    }
}

impl Worker {
    fn executors(&self) -> usize {
        self.cells.iter().map(|cell| cell.count).sum()
    }
}
