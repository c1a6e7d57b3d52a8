//! The capacity that is left while topologies are sized one after another, and the fewest workers that one needs of it.

use super::Goal;
use crate::storm::assignment::Assignment;
use crate::storm::deployment::{CPU, MEMORY, UNLIMITED, how_many_fit};
use crate::storm::judge::{Judge, NodeLoad};
use crate::storm::topology::{Component, Packing, Topology};

pub struct FreeCapacity<'a> {
    judge: &'a Judge<'a>,
    running: &'a Assignment,
    loads: Vec<NodeLoad>,
    /// The nodes that take new workers, those with most CPU to spare first.
    order: Vec<usize>,
    /// Set for the goals that take all the room there is, which need the default figures as a bound.
    always_keeps_defaults: bool,
}

/// The needs of one of a component's executors, and how many of them are still to be packed.
type Waiting = (Vec<f64>, usize);

impl<'a> FreeCapacity<'a> {
    pub fn new(judge: &'a Judge<'a>, running: &'a Assignment, goal: Goal) -> Self {
        let nodes = &judge.deployment.nodes;
        let order = (0..nodes.len()).filter(|&node| nodes[node].schedulable).collect();
        Self {
            judge,
            running,
            loads: judge.loads(running),
            order,
            always_keeps_defaults: goal != Goal::FewestResources,
        }
    }

    /// Begins a topology's turn by releasing the capacity that it uses now.
    pub fn release(&mut self, t: usize) {
        self.judge.charge(&mut self.loads, self.running, t, -1);
        let spare = |node: usize| self.judge.deployment.usable(node, CPU) - self.loads[node].used[CPU];
        self.order.sort_by(|&a, &b| spare(b).total_cmp(&spare(a)).then(a.cmp(&b)));
    }

    /// Ends the turn of a topology that does not change.
    pub fn restore(&mut self, t: usize) {
        self.judge.charge(&mut self.loads, self.running, t, 1);
    }

    /// Ends the turn of a topology that will be placed again.
    pub fn take(&mut self, topology: &Topology) {
        for (node, load) in self.pack(topology).0 {
            self.loads[node] = load;
        }
    }

    /// The workers that first-fit packing needs for a topology, or None if it does not fit.
    pub fn workers_for(&self, topology: &Topology) -> Option<usize> {
        let (filled, is_complete) = self.pack(topology);
        let workers: usize = filled.iter().map(|(node, load)| load.workers - self.loads[*node].workers).sum();
        is_complete.then_some(workers.max(topology.isolated_nodes.unwrap_or(1)))
    }

    /// Packs within Storm's default figures if it can. They are guesses, so they do not cap a spread topology's size.
    fn pack(&self, topology: &Topology) -> (Vec<(usize, NodeLoad)>, bool) {
        let (filled, is_complete) = self.first_fit(topology, true);
        let may_exceed = topology.packing == Packing::Spread && !self.always_keeps_defaults;
        (filled, is_complete || may_exceed && self.first_fit(topology, false).1)
    }

    /// Packs the largest executors first. Returns the nodes' new loads, and whether all executors fit.
    fn first_fit(&self, topology: &Topology, counts_defaults: bool) -> (Vec<(usize, NodeLoad)>, bool) {
        let deployment = self.judge.deployment;
        let need = |it: &Component, resource: usize| {
            let is_default = it.variants.iter().any(|variant| variant.is_declared.get(resource) == Some(&false));
            if is_default && !counts_defaults { 0.0 } else { it.min_need(0, resource) }
        };
        let needs = |it: &Component| (0..deployment.resources.len()).map(|resource| need(it, resource)).collect();
        let mut waiting: Vec<Waiting> = topology.components.iter().map(|it| (needs(it), it.parallelism)).collect();
        waiting.sort_by(|a, b| b.0[CPU].total_cmp(&a.0[CPU]).then(b.0[MEMORY].total_cmp(&a.0[MEMORY])));
        let (heap_mb, mut filled) = (topology.worker_heap_mb.unwrap_or(f64::INFINITY), Vec::new());
        for &node in &self.order {
            let mut load = self.loads[node].clone();
            for resource in [CPU, MEMORY].into_iter().filter(|_| !counts_defaults) {
                let is_declared = deployment.nodes[node].is_declared[resource];
                load.used[resource] = if is_declared { load.declared[resource] } else { f64::NEG_INFINITY };
            }
            while load.workers < deployment.nodes[node].slots
                && self.fill_worker(node, &mut load, heap_mb, &mut waiting)
            {
                load.workers += 1;
            }
            filled.push((node, load));
            if waiting.is_empty() {
                break;
            }
        }
        (filled, waiting.is_empty())
    }

    /// Fills one new worker. Returns false if no executor fits in it.
    fn fill_worker(&self, node: usize, load: &mut NodeLoad, mut heap_mb: f64, waiting: &mut Vec<Waiting>) -> bool {
        let (deployment, before) = (self.judge.deployment, load.executors);
        let max = deployment.limits.max_executors_per_node.unwrap_or(UNLIMITED);
        waiting.retain_mut(|(needs, count)| {
            let allowed = how_many_fit(heap_mb, needs[MEMORY]).min(max.saturating_sub(load.executors)).min(*count);
            let by_resource =
                (0..needs.len()).map(|r| how_many_fit(deployment.usable(node, r) - load.used[r], needs[r]));
            let taken = by_resource.fold(allowed, usize::min);
            load.used.iter_mut().zip(needs.iter()).for_each(|(used, need)| *used += need * taken as f64);
            load.executors += taken;
            heap_mb -= needs[MEMORY] * taken as f64;
            *count -= taken;
            *count > 0
        });
        load.executors > before
    }
}
