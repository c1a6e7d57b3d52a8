//! Lower bounds on the switches and the peak memory of any order.

use super::pareto::Figures;
use crate::schedule::budget::Budget;
use crate::schedule::dag::TaskId;
use crate::schedule::graph::Graph;
use crate::schedule::min_cut::Network;

/// Limits within which no order exists. Peaks are whole numbers, so the next byte may be possible.
pub struct Bounds(Vec<Figures>);

impl Bounds {
    /// No order has fewer switches than `least`, and none a lower peak.
    pub fn new(least: Figures) -> Self {
        let too_few = least.switches.checked_sub(1).map(Figures::switches);
        Self(too_few.into_iter().chain([Figures::peak(least.peak - 1.0)]).collect())
    }

    pub fn rule_out(&mut self, limits: Figures) {
        self.0.push(limits);
    }

    /// A lower bound on the switches of the orders within `peak`.
    pub fn fewest_switches(&self, peak: f64) -> usize {
        let ruled_out = self.0.iter().filter(|limits| limits.peak >= peak);
        ruled_out.map(|limits| limits.switches.saturating_add(1)).max().unwrap_or(0)
    }

    /// A lower bound on the peak of the orders within `switches`.
    pub fn lowest_peak(&self, switches: usize) -> f64 {
        let ruled_out = self.0.iter().filter(|limits| limits.switches >= switches);
        ruled_out.map(|limits| limits.peak + 1.0).fold(0.0, f64::max)
    }
}

/// A task's inputs and its output are live together.
pub fn largest_task(graph: &Graph) -> f64 {
    let need = |task| graph.inputs[task].iter().map(|&input| graph.output(input)).sum::<f64>() + graph.output(task);
    graph.ids().map(need).fold(0.0, f64::max)
}

/// The least that can be live while `task` runs: a minimum cut between the tasks that have run and the rest.
pub fn least_live_during(graph: &Graph, task: TaskId, budget: &mut Budget) -> f64 {
    let tasks = graph.tasks.len();
    let (all_readers_of, has_run) = (|output| tasks + output, 2 * tasks);
    let mut network = Network::new(2 * tasks + 1);
    for &parent in graph.dag.parents(task) {
        network.connect(has_run, parent, f64::INFINITY);
    }
    for other in graph.ids() {
        graph.dag.parents(other).iter().for_each(|&parent| network.connect(other, parent, f64::INFINITY));
        // An output is paid for if it has been made and any reader has not run.
        match &graph.readers[other] {
            [] => {}
            &[reader] => network.connect(other, reader, graph.output(other)),
            readers => {
                network.connect(other, all_readers_of(other), graph.output(other));
                readers.iter().for_each(|&reader| network.connect(all_readers_of(other), reader, f64::INFINITY));
            }
        }
    }
    network.cut(has_run, task, budget).flow + graph.output(task)
}
