//! A placement with running totals, so that a move costs only as much as the executors that it touches.
//!
//! For example, moving two executors is `remove(from, profile, 2)` and `add(to, profile, 2)`. Each call updates the
//! worker's heap, the node's free resources, the local traffic and the counts of moves and restarts, and is logged.
//! `undo` replays the log backwards; `commit` clears it.

use std::cell::Cell;

use super::groups::Groups;
use super::traffic::{self, LocalTraffic};
use crate::storm::assignment::{Assignment, Layout, Location};
use crate::storm::deployment::{CPU, Deployment};
use crate::storm::judge::{Judge, SteadyState};
use crate::storm::topology::Packing;

pub struct State<'a> {
    pub judge: &'a Judge<'a>,
    pub deployment: &'a Deployment,
    pub groups: &'a Groups,
    /// One entry for each slot. Slots are numbered across all nodes.
    pub workers: Vec<Worker>,
    pub nodes: Vec<NodeState>,
    pub topologies: Vec<TopologyState>,
    /// The number of nodes in each owner's pool.
    pub pool_nodes: Vec<usize>,
    /// The number of each group's executors that still need a worker.
    pub waiting: Vec<usize>,
    /// The slot that each group last joined or left. For a placed group of one executor, that is where it is.
    pub last_slot: Vec<usize>,
    pub local: LocalTraffic,
    /// The running executors that are away from their home.
    pub moves: usize,
    /// The running workers that an executor has joined or left.
    pub restarts: usize,
    /// The ackers beyond their workers' fair shares.
    pub extra_ackers: usize,
    /// The changes since the last commit.
    undo_log: Vec<Change>,
    /// `local` at the last commit. Replaying the log would leave rounding errors in it.
    committed_local: LocalTraffic,
    /// The steps of work that have not been charged to a budget yet.
    steps: Cell<usize>,
}

#[derive(Clone, Default)]
pub struct Worker {
    pub node: usize,
    /// None while the slot is free.
    pub topology: Option<usize>,
    pub batches: Vec<Batch>,
    pub heap: f64,
    /// The worker's share of each stream's senders and receivers.
    pub ends: Vec<[f64; 2]>,
    /// Whether a worker runs in this slot in the real cluster.
    pub is_running: bool,
    /// The number of executors that have joined or left the running worker.
    pub changes: usize,
    ackers: usize,
}

/// A number of executors with the same profile.
#[derive(Clone, Copy)]
pub struct Batch {
    pub profile: usize,
    pub count: usize,
}

pub struct NodeState {
    pub first_slot: usize,
    /// The slots in use.
    pub slots: Vec<usize>,
    /// What is left of each resource.
    pub free: Vec<f64>,
    pub executors: usize,
}

#[derive(Default)]
pub struct TopologyState {
    /// A topology that is not admitted has no workers and no waiting executors.
    pub is_admitted: bool,
    /// The slots of its workers.
    pub slots: Vec<usize>,
    pub nodes: usize,
    /// A cache of the judge's figures, which every change clears.
    pub steady: Option<SteadyState>,
    /// The zeroed `ends` of closed workers, kept to save allocations.
    spare_ends: Vec<Vec<[f64; 2]>>,
}

/// `by` executors join a slot or, if that is negative, leave it.
#[derive(Clone, Copy)]
struct Change {
    slot: usize,
    profile: usize,
    by: isize,
}

/// A saved placement that [`State::restore`] can return to.
pub struct Snapshot {
    admitted: Vec<bool>,
    changes: Vec<Change>,
}

impl Worker {
    pub fn executors(&self) -> usize {
        self.batches.iter().map(|batch| batch.count).sum()
    }

    /// Whether it runs and has not changed, so that one more executor would restart it.
    pub fn is_untouched(&self) -> bool {
        self.is_running && self.changes == 0
    }
}

/// Changing the placement.
impl<'a> State<'a> {
    /// Starts with every running executor at its home, whether or not it fits there.
    pub fn new(judge: &'a Judge<'a>, groups: &'a Groups) -> Self {
        let (deployment, mut workers, mut nodes) = (judge.deployment, Vec::new(), Vec::new());
        for (node, declared) in deployment.nodes.iter().enumerate() {
            let free = (0..deployment.resources.len()).map(|resource| deployment.usable(node, resource)).collect();
            nodes.push(NodeState { first_slot: workers.len(), slots: Vec::new(), free, executors: 0 });
            workers.extend(std::iter::repeat_n(Worker { node, ..Worker::default() }, declared.slots));
        }
        let mut state = Self {
            judge,
            deployment,
            groups,
            workers,
            nodes,
            topologies: deployment.topologies.iter().map(|_| TopologyState::default()).collect(),
            pool_nodes: vec![0; deployment.owners.len()],
            waiting: vec![0; groups.all.len()],
            last_slot: vec![0; groups.all.len()],
            local: LocalTraffic::default(),
            moves: 0,
            restarts: 0,
            extra_ackers: 0,
            undo_log: Vec::new(),
            committed_local: LocalTraffic::default(),
            steps: Cell::new(0),
        };
        (0..deployment.topologies.len()).for_each(|topology| state.set_admitted(topology, true));
        let homes: Vec<_> = (0..groups.all.len()).filter_map(|group| Some((group, state.home(group)?))).collect();
        for &(group, (slot, _)) in &homes {
            state.restarts += usize::from(!std::mem::replace(&mut state.workers[slot].is_running, true));
            state.workers[slot].changes += state.waiting[group];
        }
        homes.into_iter().for_each(|(group, (slot, profile))| state.add(slot, profile, state.waiting[group]));
        state.commit();
        state
    }

    pub fn add(&mut self, slot: usize, profile: usize, count: usize) {
        self.record(Change { slot, profile, by: count as isize });
    }

    pub fn remove(&mut self, slot: usize, profile: usize, count: usize) {
        self.record(Change { slot, profile, by: -(count as isize) });
    }

    /// Admits a topology with all its executors waiting, or removes it altogether. This commits.
    pub fn set_admitted(&mut self, topology: usize, is_admitted: bool) {
        if self.topologies[topology].is_admitted == is_admitted {
            return;
        }
        while let Some(&slot) = self.topologies[topology].slots.last() {
            let Batch { profile, count } = self.workers[slot].batches[0];
            self.remove(slot, profile, count);
        }
        self.topologies[topology].is_admitted = is_admitted;
        let (own, sign) = (&self.groups.topologies[topology], if is_admitted { 1 } else { -1 });
        for group in own.groups.clone() {
            let by = sign * self.groups[group].executors.len() as isize;
            adjust(&mut self.waiting[group], by);
            adjust(&mut self.moves, if self.groups[group].home.is_some() { by } else { 0 });
        }
        self.local.total += sign as f64 * own.bytes_per_s;
        self.commit();
    }

    pub fn commit(&mut self) {
        self.undo_log.clear();
        self.committed_local = self.local;
    }

    pub fn undo(&mut self) {
        while let Some(change) = self.undo_log.pop() {
            self.apply(Change { by: -change.by, ..change });
        }
        self.local = self.committed_local;
    }

    /// Saves the placement as it was at the last commit.
    pub fn snapshot(&self) -> Snapshot {
        let slots = self.topologies.iter().flat_map(|topology| &topology.slots);
        let batches = slots.flat_map(|&slot| self.workers[slot].batches.iter().map(move |batch| (slot, batch)));
        let placed = batches.map(|(slot, batch)| Change { slot, profile: batch.profile, by: batch.count as isize });
        let undone = self.undo_log.iter().rev().map(|&change| Change { by: -change.by, ..change });
        let changes: Vec<Change> = placed.chain(undone).collect();
        self.count_steps(changes.len() / 2);
        Snapshot { admitted: self.topologies.iter().map(|topology| topology.is_admitted).collect(), changes }
    }

    pub fn restore(&mut self, snapshot: &Snapshot) {
        (0..self.topologies.len()).for_each(|topology| self.set_admitted(topology, false));
        // This also clears the rounding errors that the running sums have gathered.
        self.local = LocalTraffic::default();
        snapshot.admitted.iter().enumerate().for_each(|(t, &is_admitted)| self.set_admitted(t, is_admitted));
        snapshot.changes.iter().for_each(|&change| self.apply(change));
        self.commit();
    }

    fn record(&mut self, change: Change) {
        if change.by != 0 {
            self.undo_log.push(change);
            self.apply(change);
        }
    }

    fn apply(&mut self, Change { slot, profile, by }: Change) {
        let groups = self.groups;
        let (g, group) = (groups.profiles[profile].group, groups.of_profile(profile));
        if self.workers[slot].topology.is_none() {
            self.open_worker(slot, group.topology);
        }
        traffic::update(self, slot, group, by as f64);
        let is_home = group.home.is_some() && self.home(g) == Some((slot, profile));
        self.count_steps(8 + 2 * group.endpoints.len() + group.partners.len() + self.workers[slot].batches.len() / 2);
        let worker = &mut self.workers[slot];
        match worker.batches.iter().position(|batch| batch.profile == profile) {
            Some(at) if worker.batches[at].count as isize == -by => drop(worker.batches.swap_remove(at)),
            Some(at) => adjust(&mut worker.batches[at].count, by),
            None => worker.batches.push(Batch { profile, count: by as usize }),
        }
        worker.heap += by as f64 * groups.memory(profile);
        if group.is_acker {
            let fair = groups.topologies[group.topology].ackers_per_worker;
            self.extra_ackers -= worker.ackers.saturating_sub(fair);
            adjust(&mut worker.ackers, by);
            self.extra_ackers += worker.ackers.saturating_sub(fair);
        }
        if worker.is_running {
            self.restarts -= usize::from(worker.changes > 0);
            adjust(&mut worker.changes, if is_home { -by } else { by });
            self.restarts += usize::from(worker.changes > 0);
            adjust(&mut self.moves, if is_home { -by } else { 0 });
        }
        let node = &mut self.nodes[worker.node];
        node.free.iter_mut().zip(&groups.profiles[profile].needs).for_each(|(free, need)| *free -= by as f64 * need);
        adjust(&mut node.executors, by);
        adjust(&mut self.waiting[g], -by);
        self.last_slot[g] = slot;
        self.topologies[group.topology].steady = None;
        if worker.batches.is_empty() {
            self.close_worker(slot, group.topology);
        }
    }

    fn open_worker(&mut self, slot: usize, t: usize) {
        let node = self.workers[slot].node;
        self.count_node(node, t, 1);
        let (worker, topology) = (&mut self.workers[slot], &mut self.topologies[t]);
        let streams = self.deployment.topologies[t].streams.len();
        worker.ends = topology.spare_ends.pop().unwrap_or_else(|| vec![[0.0; 2]; streams]);
        worker.topology = Some(t);
        topology.slots.push(slot);
        self.nodes[node].slots.push(slot);
    }

    fn close_worker(&mut self, slot: usize, t: usize) {
        self.count_steps(self.topologies[t].slots.len() / 4);
        let (worker, topology) = (&mut self.workers[slot], &mut self.topologies[t]);
        let node = worker.node;
        (worker.topology, worker.heap) = (None, 0.0);
        topology.spare_ends.push(std::mem::take(&mut worker.ends));
        for slots in [&mut topology.slots, &mut self.nodes[node].slots] {
            slots.iter().rposition(|&other| other == slot).map(|at| slots.swap_remove(at));
        }
        if self.nodes[node].slots.is_empty() {
            let free = self.nodes[node].free.iter_mut().enumerate();
            free.for_each(|(resource, free)| *free = self.deployment.usable(node, resource));
        }
        self.count_node(node, t, -1);
    }

    /// Updates the node counts of a topology and its owner. The worker that opens or closes must not be on the node's
    /// list.
    fn count_node(&mut self, node: usize, topology: usize, by: isize) {
        if self.workers_on(node, topology).next().is_none() {
            adjust(&mut self.topologies[topology].nodes, by);
        }
        if let Some((owner, _)) = self.deployment.pool(topology).filter(|&(owner, _)| !self.is_in_pool(node, owner)) {
            adjust(&mut self.pool_nodes[owner], by);
        }
    }
}

/// Reading the placement.
impl State<'_> {
    /// Records work done. Budgets are in steps and never in time, so that a request always gets the same answer.
    pub fn count_steps(&self, steps: usize) {
        self.steps.set(self.steps.get() + steps);
    }

    pub fn take_steps(&self) -> usize {
        self.steps.take()
    }

    pub fn is_cancelled(&self) -> bool {
        self.judge.cancel.check().is_err()
    }

    /// The slot and the profile that a group runs with in the real cluster.
    pub fn home(&self, group: usize) -> Option<(usize, usize)> {
        let home = self.groups[group].home?;
        Some((self.nodes[home.node].first_slot + home.slot, self.groups.home_profile(group)?))
    }

    pub fn admitted(&self) -> impl Iterator<Item = usize> {
        (0..self.topologies.len()).filter(|&topology| self.topologies[topology].is_admitted)
    }

    pub fn is_spread(&self, topology: usize) -> bool {
        self.deployment.topologies[topology].packing == Packing::Spread
    }

    /// The slots of a topology's workers on a node.
    pub fn workers_on(&self, node: usize, topology: usize) -> impl Iterator<Item = usize> {
        self.nodes[node].slots.iter().copied().filter(move |&slot| self.workers[slot].topology == Some(topology))
    }

    /// The topology of each worker on a node.
    pub fn topologies_on(&self, node: usize) -> impl Iterator<Item = usize> {
        self.nodes[node].slots.iter().filter_map(|&slot| self.workers[slot].topology)
    }

    pub fn is_in_pool(&self, node: usize, owner: usize) -> bool {
        self.topologies_on(node).any(|topology| self.deployment.topologies[topology].owner == Some(owner))
    }

    pub fn free_slots(&self, node: usize) -> usize {
        self.deployment.nodes[node].slots - self.nodes[node].slots.len()
    }

    /// Whether a topology runs fewer workers than it may.
    pub fn has_spare_worker(&self, topology: usize) -> bool {
        self.topologies[topology].slots.len() < self.deployment.topologies[topology].workers
    }

    pub fn used_cpu(&self, node: usize) -> f64 {
        self.deployment.usable(node, CPU) - self.nodes[node].free[CPU]
    }

    pub fn utilization(&self, node: usize) -> f64 {
        self.deployment.nodes[node].utilization(self.used_cpu(node))
    }

    pub fn assignment(&self) -> Assignment {
        let mut assignment = Assignment::empty(self.deployment);
        for (topology, locations) in assignment.0.iter_mut().enumerate() {
            self.for_each_executor(topology, |component, executor, at| locations[component][executor] = Some(at));
        }
        assignment
    }

    /// The topology must have no waiting executors.
    pub fn layout(&self, topology: usize) -> Layout {
        let components = &self.deployment.topologies[topology].components;
        let mut layout: Layout = components.iter().map(|c| vec![Location::default(); c.parallelism]).collect();
        self.for_each_executor(topology, |component, executor, at| layout[component][executor] = at);
        layout
    }

    /// Turns counts back into single executors, which fill their group's slots in ascending order.
    fn for_each_executor(&self, topology: usize, mut visit: impl FnMut(usize, usize, Location)) {
        let groups = &self.groups.topologies[topology].groups;
        let mut unseen: Vec<_> = self.groups.all[groups.clone()].iter().map(|group| group.executors.iter()).collect();
        let mut slots = self.topologies[topology].slots.clone();
        slots.sort_unstable();
        for slot in slots {
            let node = self.workers[slot].node;
            for batch in &self.workers[slot].batches {
                let profile = &self.groups.profiles[batch.profile];
                let location = Location { node, slot: slot - self.nodes[node].first_slot, variant: profile.variant };
                let executors = unseen[profile.group - groups.start].by_ref().take(batch.count);
                executors.for_each(|&executor| visit(self.groups[profile.group].component, executor, location));
            }
        }
    }
}

fn adjust(count: &mut usize, by: isize) {
    *count = count.strict_add_signed(by);
}
