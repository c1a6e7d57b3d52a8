//! The cluster as a baseline sees it while it assigns executors, like Storm's `Cluster`.

use std::collections::BTreeMap;

use crate::storm::assignment::{Assignment, Executor, Location};
use crate::storm::deployment::{Deployment, EPSILON, MEMORY};
use crate::storm::judge::Judge;
use crate::storm::shortage::Shortage;
use crate::types::refusal::Refusal;

/// A node, and one of its slots.
pub type Slot = (usize, usize);

pub struct ClusterState<'a> {
    pub judge: &'a Judge<'a>,
    pub deployment: &'a Deployment,
    pub assignment: Assignment,
    /// The amount of each resource in use on each node.
    pub used: Vec<Vec<f64>>,
    /// Each node's workers, by slot.
    pub workers: Vec<BTreeMap<usize, Worker>>,
    /// Nodes that take no new worker.
    pub is_closed: Vec<bool>,
    /// The nodes in the order in which Java sorts their ids.
    pub nodes_by_id: Vec<usize>,
    pub shortages: BTreeMap<usize, Shortage>,
    /// The number of workers of each topology.
    worker_counts: Vec<usize>,
}

#[derive(Clone, Default)]
pub struct Worker {
    pub topology: usize,
    pub executors: Vec<Executor>,
    heap: f64,
}

impl<'a> ClusterState<'a> {
    pub fn new(judge: &'a Judge<'a>, current: &Assignment) -> Self {
        let deployment = judge.deployment;
        let mut nodes_by_id = Vec::from_iter(0..deployment.nodes.len());
        nodes_by_id.sort_by_cached_key(|&node| java_order(&deployment.nodes[node].id));
        let mut cluster = Self {
            judge,
            deployment,
            assignment: Assignment::empty(deployment),
            used: vec![vec![0.0; deployment.resources.len()]; deployment.nodes.len()],
            workers: vec![BTreeMap::new(); deployment.nodes.len()],
            is_closed: deployment.nodes.iter().map(|node| !node.schedulable).collect(),
            nodes_by_id,
            shortages: BTreeMap::new(),
            worker_counts: vec![0; deployment.topologies.len()],
        };
        current.locations().for_each(|(executor, location)| cluster.restore(executor, location));
        cluster
    }

    /// Schedules each topology that lacks an executor, in the request's order. One that stays incomplete is cleared.
    pub fn in_turn(&mut self, schedule: fn(&mut Self, usize) -> Result<(), Refusal>) -> Result<(), Refusal> {
        for t in 0..self.deployment.topologies.len() {
            self.judge.cancel.check()?;
            if !self.assignment.is_complete(t) && !self.shortages.contains_key(&t) {
                schedule(self, t)?;
                let left = self.assignment.unassigned(t).count();
                if left > 0 {
                    self.give_up(t, self.deployment.topologies[t].workers, left);
                }
            }
        }
        Ok(())
    }

    /// Removes a topology and records why it did not fit. `workers` is the most that the scheduler would have used, and
    /// `left` counts the executors that it could not assign.
    pub fn give_up(&mut self, t: usize, workers: usize, left: usize) {
        self.clear(t);
        self.shortages.entry(t).or_insert_with(|| Shortage::of(self.judge, &self.assignment, t, workers, left));
    }

    pub fn assign(&mut self, executor: Executor, (node, slot): Slot) {
        self.restore(executor, Location { node, slot, variant: 0 });
    }

    pub fn restore(&mut self, executor: Executor, location: Location) {
        self.assignment.set(executor, Some(location));
        self.worker_counts[executor.topology] += usize::from(!self.workers[location.node].contains_key(&location.slot));
        let worker = self.workers[location.node].entry(location.slot).or_default();
        worker.topology = executor.topology;
        worker.executors.push(executor);
        self.charge(executor, location, 1.0);
    }

    pub fn unassign(&mut self, executor: Executor) {
        let Some(location) = self.assignment.location(executor) else { return };
        self.assignment.set(executor, None);
        self.charge(executor, location, -1.0);
        let Some(worker) = self.workers[location.node].get_mut(&location.slot) else { return };
        worker.executors.iter().rposition(|&other| other == executor).map(|at| worker.executors.remove(at));
        if worker.executors.is_empty() {
            self.workers[location.node].remove(&location.slot);
            self.worker_counts[executor.topology] -= 1;
        }
    }

    fn charge(&mut self, executor: Executor, location: Location, sign: f64) {
        let component = &self.deployment.topologies[executor.topology].components[executor.component];
        let need = |resource| sign * component.need(executor.index, location.variant, resource);
        self.used[location.node].iter_mut().enumerate().for_each(|(resource, used)| *used += need(resource));
        self.workers[location.node].entry(location.slot).and_modify(|worker| worker.heap += need(MEMORY));
    }

    pub fn free_slot(&mut self, (node, slot): Slot) {
        while let Some(&executor) = self.workers[node].get(&slot).and_then(|worker| worker.executors.last()) {
            self.unassign(executor);
        }
    }

    pub fn free_node(&mut self, node: usize) {
        while let Some(&slot) = self.workers[node].keys().next() {
            self.free_slot((node, slot));
        }
    }

    pub fn clear(&mut self, topology: usize) {
        self.assignment.workers(topology).into_iter().for_each(|slot| self.free_slot(slot));
    }

    pub fn unassigned(&self, topology: usize) -> Vec<Executor> {
        self.assignment.unassigned(topology).collect()
    }

    /// Whether a topology shares none of its nodes.
    pub fn is_alone(&self, topology: usize) -> bool {
        let mut neighbours = self.assignment.nodes(topology).into_iter().flat_map(|node| self.workers[node].values());
        neighbours.all(|worker| worker.topology == topology)
    }

    pub fn free_slots(&self, node: usize) -> impl Iterator<Item = Slot> {
        let slots = if self.is_closed[node] { 0 } else { self.deployment.nodes[node].slots };
        (0..slots).filter(move |slot| !self.workers[node].contains_key(slot)).map(move |slot| (node, slot))
    }

    pub fn free_slot_count(&self, node: usize) -> usize {
        if self.is_closed[node] { 0 } else { self.deployment.nodes[node].slots - self.workers[node].len() }
    }

    /// The workers that a topology may still start.
    pub fn spare_workers(&self, topology: usize) -> usize {
        self.deployment.topologies[topology].workers.saturating_sub(self.worker_counts[topology])
    }

    pub fn need(&self, executor: Executor, resource: usize) -> f64 {
        self.deployment.topologies[executor.topology].components[executor.component].need(executor.index, 0, resource)
    }

    pub fn free(&self, node: usize, resource: usize) -> f64 {
        self.deployment.nodes[node].capacity[resource] - self.used[node][resource]
    }

    /// What is free of a resource under `max_utilization`.
    pub fn usable(&self, node: usize, resource: usize) -> f64 {
        self.deployment.usable(node, resource) - self.used[node][resource]
    }

    /// Whether these executors together need no more than is `left` of each resource.
    pub fn fit(&self, executors: &[Executor], left: impl Fn(usize) -> f64) -> bool {
        let need = |resource| executors.iter().map(|&executor| self.need(executor, resource)).sum::<f64>();
        (0..self.deployment.resources.len()).all(|resource| need(resource) <= left(resource).max(0.0) + EPSILON)
    }

    pub fn fits_heap(&self, executor: Executor, (node, slot): Slot) -> bool {
        let taken = self.workers[node].get(&slot).map_or(0.0, |worker| worker.heap);
        let max = self.deployment.topologies[executor.topology].worker_heap_mb;
        max.is_none_or(|max| taken + self.need(executor, MEMORY) <= max + EPSILON)
    }

    /// A worker of the executor's topology with heap to spare, or else a slot for a new one.
    pub fn slot_on(&self, executor: Executor, node: usize) -> Option<Slot> {
        let own = self.workers[node].iter().filter(|(_, worker)| worker.topology == executor.topology);
        let new = self.free_slots(node).take(self.spare_workers(executor.topology).min(1));
        let mut slots = own.map(|(&slot, _)| (node, slot)).chain(new);
        slots.find(|&slot| !self.is_closed[node] && self.fits_heap(executor, slot))
    }
}

/// Java compares strings by their UTF-16 code units.
pub fn java_order(text: &str) -> Vec<u16> {
    text.encode_utf16().collect()
}

/// Splits `whole` into near-equal parts, the larger ones first.
pub fn divided(whole: usize, parts: usize) -> impl Iterator<Item = usize> {
    (0..parts).map(move |part| whole / parts + usize::from(part < whole % parts))
}
