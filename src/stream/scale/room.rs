//! What is left of the cluster while topologies are sized in turn, and the fewest workers that one takes of it.

use crate::stream::assignment::Assignment;
use crate::stream::deployment::{CPU, MEMORY, PLENTY, fitting};
use crate::stream::judge::{Judge, NodeLoad};
use crate::stream::topology::{Component, Topology};

pub struct Room<'a> {
    judge: &'a Judge<'a>,
    running: &'a Assignment,
    loads: Vec<NodeLoad>,
    /// The nodes that take new workers, those with most CPU to spare first.
    order: Vec<usize>,
}

/// What each of a component's executors needs, and how many of them have no seat yet.
type Waiting = (Vec<f64>, usize);

impl<'a> Room<'a> {
    pub fn beside(judge: &'a Judge<'a>, running: &'a Assignment) -> Self {
        let nodes = &judge.deployment.nodes;
        let order = (0..nodes.len()).filter(|&node| nodes[node].schedulable).collect();
        Self { judge, running, loads: judge.loads(running), order }
    }

    /// Begins a topology's turn: what it runs on is free for it to take.
    pub fn vacate(&mut self, t: usize) {
        self.judge.charge(&mut self.loads, self.running, t, -1);
        let spare = |node: usize| self.judge.deployment.usable(node, CPU) - self.loads[node].used[CPU];
        self.order.sort_by(|&a, &b| spare(b).total_cmp(&spare(a)).then(a.cmp(&b)));
    }

    /// Ends the turn of a topology that stays as it runs.
    pub fn restore(&mut self, t: usize) {
        self.judge.charge(&mut self.loads, self.running, t, 1);
    }

    /// Ends the turn of a topology that is to be placed anew.
    pub fn take(&mut self, topology: &Topology) {
        for (node, load) in self.first_fit(topology).0 {
            self.loads[node] = load;
        }
    }

    /// None if some of its executors find no room.
    pub fn workers_for(&self, topology: &Topology) -> Option<usize> {
        let (filled, is_whole) = self.first_fit(topology);
        let workers: usize = filled.iter().map(|(node, load)| load.workers - self.loads[*node].workers).sum();
        is_whole.then_some(workers.max(topology.isolated_nodes.unwrap_or(1)))
    }

    /// The largest executors go first. Returns the nodes' new loads, and whether all executors have a seat.
    fn first_fit(&self, topology: &Topology) -> (Vec<(usize, NodeLoad)>, bool) {
        let deployment = self.judge.deployment;
        let needs = |it: &Component| (0..deployment.resources.len()).map(|r| it.least_need(0, r)).collect();
        let mut waiting: Vec<Waiting> = topology.components.iter().map(|it| (needs(it), it.parallelism)).collect();
        waiting.sort_by(|a, b| b.0[CPU].total_cmp(&a.0[CPU]).then(b.0[MEMORY].total_cmp(&a.0[MEMORY])));
        let (heap_mb, mut filled) = (topology.worker_heap_mb.unwrap_or(f64::INFINITY), Vec::new());
        for &node in &self.order {
            let mut load = self.loads[node].clone();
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

    /// False if no executor fits.
    fn fill_worker(&self, node: usize, load: &mut NodeLoad, mut heap_mb: f64, waiting: &mut Vec<Waiting>) -> bool {
        let (deployment, before) = (self.judge.deployment, load.executors);
        let most = deployment.limits.max_executors_per_node.unwrap_or(PLENTY);
        waiting.retain_mut(|(needs, count)| {
            let seats = fitting(heap_mb, needs[MEMORY]).min(most.saturating_sub(load.executors)).min(*count);
            let by_resource = (0..needs.len()).map(|r| fitting(deployment.usable(node, r) - load.used[r], needs[r]));
            let taken = by_resource.fold(seats, usize::min);
            load.used.iter_mut().zip(needs.iter()).for_each(|(used, need)| *used += need * taken as f64);
            load.executors += taken;
            heap_mb -= needs[MEMORY] * taken as f64;
            *count -= taken;
            *count > 0
        });
        load.executors > before
    }
}
