//! Which outputs to move to disk so that an order stays within a memory limit.
//!
//! When a task does not fit, the outputs whose next reader comes last make room, as in Belady's rule for caches. Each
//! leaves right after its last use. It is written once, however often it leaves, and is read back whole.

use std::collections::BinaryHeap;

use super::judge::Overheads;
use crate::schedule::dag::TaskId;
use crate::schedule::graph::Graph;
use crate::schedule::lists::Lists;
use crate::schedule::memory::Memory;
use crate::types::units::{Bytes, Seconds};

/// How many of the outputs chosen to leave are looked at again. Looking at all of them would take quadratic time.
const MAX_RECONSIDERED: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpillSummary {
    pub written: Bytes,
    /// The time to write the outputs and read them back.
    pub seconds: Seconds,
    /// The most that is in memory, given the spills.
    pub peak: Bytes,
    /// The task whose inputs and output alone exceed the limit by most, and their size: no spill helps it.
    pub too_large: Option<(TaskId, Bytes)>,
}

pub struct Spills {
    pub summary: SpillSummary,
    /// For each position of the order, the outputs that leave after it.
    after: Vec<Vec<TaskId>>,
    seconds_before: Vec<Seconds>,
}

/// An output is on disk between two positions that use it.
struct SpillInterval {
    output: TaskId,
    leaves_after: usize,
    returns_for: usize,
}

impl Spills {
    pub fn plan(graph: &Graph, order: &[TaskId], limit: Bytes, overheads: &Overheads) -> Self {
        let tasks = order.len();
        let (mut after, mut seconds_before) = (vec![Vec::new(); tasks], vec![Seconds::ZERO; tasks]);
        let (mut summary, mut is_written) = (SpillSummary::default(), vec![false; tasks]);
        let mut returning = vec![0; tasks];
        for SpillInterval { output, leaves_after, returns_for } in absences(graph, order, limit.whole().into()) {
            let bytes = graph.tasks[output].output;
            after[leaves_after].push(output);
            if !std::mem::replace(&mut is_written[output], true) {
                summary.written += bytes;
                seconds_before[leaves_after + 1] += bytes / overheads.disk_write;
            }
            returning[returns_for] += graph.exact_output(output);
            seconds_before[returns_for] += bytes / overheads.disk_read;
        }
        summary.seconds = seconds_before.iter().copied().sum();

        let (mut memory, mut on_disk) = (Memory::new(graph), 0);
        for (position, &task) in order.iter().enumerate() {
            memory.start(task);
            on_disk -= returning[position];
            let in_memory = memory.live_without(on_disk);
            if in_memory > summary.peak {
                summary.peak = in_memory;
                summary.too_large = (in_memory.0 > limit.whole() as f64).then_some((task, in_memory));
            }
            memory.finish(task, |_| ());
            on_disk += after[position].iter().map(|&output| graph.exact_output(output)).sum::<u128>();
        }
        Self { summary, after, seconds_before }
    }

    /// The time on the disk before the task at `position`, and the outputs that leave after it.
    pub fn take(&mut self, position: usize) -> (Seconds, Vec<TaskId>) {
        (self.seconds_before[position], std::mem::take(&mut self.after[position]))
    }
}

fn absences(graph: &Graph, order: &[TaskId], limit: u128) -> Vec<SpillInterval> {
    let used_at = |position: usize| graph.inputs[order[position]].iter().copied().chain([order[position]]);
    let uses = Lists::group(order.len(), (0..order.len()).flat_map(|at| used_at(at).map(move |output| (output, at))));
    let mut cache = Cache { graph, limit, bytes: 0, idle: BinaryHeap::new() };
    let (mut times_used, mut in_memory) = (vec![0; order.len()], vec![false; order.len()]);
    let mut absences = Vec::new();
    for position in 0..order.len() {
        let entering = used_at(position).filter(|&output| !std::mem::replace(&mut in_memory[output], true));
        cache.bytes += entering.map(|output| graph.exact_output(output)).sum::<u128>();
        for (returns_for, output) in cache.make_room(position) {
            in_memory[output] = false;
            absences.push(SpillInterval { output, leaves_after: uses[output][times_used[output] - 1], returns_for });
        }
        for output in used_at(position).filter(|&output| graph.exact_output(output) > 0) {
            times_used[output] += 1;
            match uses[output].get(times_used[output]) {
                Some(&next_use) => cache.idle.push((next_use, output)),
                None => cache.bytes -= graph.exact_output(output),
            }
        }
    }
    absences
}

struct Cache<'a> {
    graph: &'a Graph,
    limit: u128,
    bytes: u128,
    /// Outputs in memory, by the position of their next reader. An entry is stale once that reader has started.
    idle: BinaryHeap<(usize, TaskId)>,
}

impl Cache<'_> {
    /// The entries that must leave for the task at `position` to fit.
    fn make_room(&mut self, position: usize) -> Vec<(usize, TaskId)> {
        let mut leaving = Vec::new();
        while self.bytes > self.limit && self.idle.peek().is_some_and(|&(next_use, _)| next_use > position) {
            leaving.extend(self.idle.pop().inspect(|&(_, output)| self.bytes -= self.graph.exact_output(output)));
        }
        // The last to leave may have been so large that others can stay after all.
        for index in (0..leaving.len()).rev().take(MAX_RECONSIDERED) {
            let size = self.graph.exact_output(leaving[index].1);
            if self.bytes + size <= self.limit {
                self.bytes += size;
                self.idle.push(leaving.swap_remove(index));
            }
        }
        leaving
    }
}
