//! Which outputs to move to disk so that an order stays within a memory limit.
//!
//! When a task does not fit, the outputs whose next reader comes last make room, as in Belady's rule for caches. An
//! output is written once, however often it leaves memory, and is read back whole.

use std::collections::BinaryHeap;

use super::judge::Costs;
use crate::schedule::dag::TaskId;
use crate::schedule::graph::Graph;
use crate::schedule::lists::Lists;
use crate::units::{Bytes, Seconds};

/// How many of the outputs chosen to leave are looked at again. Looking at all of them would take quadratic time.
const RECONSIDERED: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spilling {
    pub written: Bytes,
    /// Writing and reading back.
    pub seconds: Seconds,
    /// The most that is in memory, given the spills.
    pub peak: Bytes,
    /// The task whose inputs and output alone exceed the limit by most, and their size: no spill helps it.
    pub too_large: Option<(TaskId, Bytes)>,
}

pub struct Spills {
    pub summary: Spilling,
    /// For each position of the order, the outputs that leave after it.
    pub after: Vec<Vec<TaskId>>,
    pub seconds_before: Vec<Seconds>,
}

impl Spills {
    pub fn plan(graph: &Graph, order: &[TaskId], limit: Bytes, costs: &Costs) -> Self {
        let tasks = order.len();
        let used_at = |position: usize| graph.inputs[order[position]].iter().copied().chain([order[position]]);
        let uses = Lists::group(tasks, (0..tasks).flat_map(|at| used_at(at).map(move |output| (output, at))));
        let (mut after, mut seconds_before) = (vec![Vec::new(); tasks], vec![Seconds::ZERO; tasks]);
        let mut summary = Spilling::default();
        let mut cache = Cache { graph, limit: limit.whole().into(), bytes: 0, idle: BinaryHeap::new() };
        let (mut times_used, mut absent, mut on_disk) = (vec![0; tasks], vec![false; tasks], vec![false; tasks]);

        for (position, &task) in order.iter().enumerate() {
            cache.bytes += graph.exact_output(task);
            for &input in graph.inputs[task].iter().filter(|&&input| std::mem::take(&mut absent[input])) {
                cache.bytes += graph.exact_output(input);
                seconds_before[position] += graph.tasks[input].output / costs.disk_read;
            }
            for output in cache.make_room(position) {
                let last_use = uses[output][times_used[output] - 1];
                absent[output] = true;
                after[last_use].push(output);
                if !std::mem::replace(&mut on_disk[output], true) {
                    summary.written += graph.tasks[output].output;
                    seconds_before[last_use + 1] += graph.tasks[output].output / costs.disk_write;
                }
            }
            if cache.bytes > cache.limit && Bytes(cache.bytes as f64) > summary.peak {
                summary.too_large = Some((task, Bytes(cache.bytes as f64)));
            }
            summary.peak = summary.peak.max(Bytes(cache.bytes as f64));
            for output in used_at(position).filter(|&output| graph.exact_output(output) > 0) {
                times_used[output] += 1;
                match uses[output].get(times_used[output]) {
                    Some(&next_use) => cache.idle.push((next_use, output)),
                    None => cache.bytes -= graph.exact_output(output),
                }
            }
        }
        summary.seconds = seconds_before.iter().copied().sum();
        Self { summary, after, seconds_before }
    }
}

struct Cache<'a> {
    graph: &'a Graph,
    limit: u128,
    bytes: u128,
    /// Outputs in memory, by the position of their next reader. An entry is stale once that reader has started.
    idle: BinaryHeap<(usize, TaskId)>,
}

impl Cache<'_> {
    /// The outputs that must leave for the task at `position` to fit.
    fn make_room(&mut self, position: usize) -> Vec<TaskId> {
        let mut leaving = Vec::new();
        while self.bytes > self.limit && self.idle.peek().is_some_and(|&(next_use, _)| next_use > position) {
            leaving.extend(self.idle.pop().inspect(|&(_, output)| self.bytes -= self.graph.exact_output(output)));
        }
        // The last to leave may have been so large that others can stay after all.
        for index in (0..leaving.len()).rev().take(RECONSIDERED) {
            let size = self.graph.exact_output(leaving[index].1);
            if self.bytes + size <= self.limit {
                self.bytes += size;
                self.idle.push(leaving.swap_remove(index));
            }
        }
        leaving.into_iter().map(|(_, output)| output).collect()
    }
}
