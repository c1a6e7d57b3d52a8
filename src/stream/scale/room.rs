//! What is left of the cluster, and the fewest workers that a topology takes of it.

use crate::stream::deployment::{CPU, Deployment, MEMORY, SLACK};
use crate::stream::judge::NodeLoad;
use crate::stream::topology::{Component, Topology};

#[derive(Clone)]
pub struct Room(Vec<Free>);

#[derive(Clone)]
struct Free {
    resources: Vec<f64>,
    slots: usize,
    executors: usize,
}

impl Room {
    /// Beside what the nodes already carry.
    pub fn beside(deployment: &Deployment, loads: &[NodeLoad]) -> Self {
        let most = deployment.limits.max_executors_per_node.unwrap_or(usize::MAX);
        let free = |(n, load): (usize, &NodeLoad)| Free {
            resources: load.used.iter().enumerate().map(|(r, used)| deployment.usable(n, r) - used).collect(),
            slots: if deployment.nodes[n].schedulable {
                deployment.nodes[n].slots.saturating_sub(load.workers)
            } else {
                0
            },
            executors: most.saturating_sub(load.executors),
        };
        let mut nodes: Vec<Free> = loads.iter().enumerate().map(free).collect();
        nodes.sort_by(|a, b| b.resources[CPU].total_cmp(&a.resources[CPU]));
        Self(nodes)
    }

    pub fn workers_for(&self, topology: &Topology) -> Option<usize> {
        self.clone().take(topology)
    }

    /// Seats a topology by first fit, the largest executors first. Returns its workers, or `None` if some are left over.
    pub fn take(&mut self, topology: &Topology) -> Option<usize> {
        let needs = |component: &Component| {
            let resources = 0..component.variants[0].needs.len();
            (resources.map(|r| component.least_need(0, r)).collect::<Vec<f64>>(), component.parallelism)
        };
        let mut waiting: Vec<(Vec<f64>, usize)> = topology.components.iter().map(needs).collect();
        waiting.sort_by(|a, b| b.0[CPU].total_cmp(&a.0[CPU]).then(b.0[MEMORY].total_cmp(&a.0[MEMORY])));
        let mut workers = 0;
        for node in &mut self.0 {
            while node.slots > 0 && node.fill_worker(&mut waiting, topology.worker_heap_mb.unwrap_or(f64::INFINITY)) {
                (node.slots, workers) = (node.slots - 1, workers + 1);
            }
            if waiting.is_empty() {
                return Some(workers.max(topology.isolated_nodes.unwrap_or(1)));
            }
        }
        None
    }
}

impl Free {
    /// False if no executor fits.
    fn fill_worker(&mut self, waiting: &mut Vec<(Vec<f64>, usize)>, mut heap_mb: f64) -> bool {
        let times = |free: f64, need: f64| if need > 0.0 { ((free + SLACK) / need) as usize } else { usize::MAX };
        let mut is_used = false;
        waiting.retain_mut(|(needs, count)| {
            let of_resources = self.resources.iter().zip(needs.iter()).map(|(&free, &need)| times(free, need));
            let taken = of_resources.fold(times(heap_mb, needs[MEMORY]).min(self.executors).min(*count), usize::min);
            self.resources.iter_mut().zip(needs.iter()).for_each(|(free, need)| *free -= need * taken as f64);
            heap_mb -= needs[MEMORY] * taken as f64;
            (self.executors, *count, is_used) = (self.executors - taken, *count - taken, is_used || taken > 0);
            *count > 0
        });
        is_used
    }
}
