//! What is live while tasks start and finish: the one definition of a schedule's memory.

use super::dag::{Countdown, TaskId};
use super::graph::Graph;
use crate::types::units::Bytes;

pub struct Memory<'a> {
    graph: &'a Graph,
    unfinished_readers: Countdown,
    live: u128,
    peak: u128,
}

impl<'a> Memory<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, unfinished_readers: Countdown::of(&graph.readers), live: 0, peak: 0 }
    }

    pub fn start(&mut self, task: TaskId) {
        self.live += self.graph.exact_output(task);
        self.peak = self.peak.max(self.live);
    }

    /// Calls `released` for each input that the task was the last to read, and for the task if nobody reads it.
    pub fn finish(&mut self, task: TaskId, mut released: impl FnMut(TaskId)) {
        let unread = self.graph.readers[task].is_empty().then_some(task);
        for output in self.unfinished_readers.tick(&self.graph.inputs[task]).chain(unread) {
            self.live -= self.graph.exact_output(output);
            released(output);
        }
    }

    pub fn live(&self) -> Bytes {
        Bytes(self.live as f64)
    }

    pub fn live_without(&self, bytes: u128) -> Bytes {
        Bytes((self.live - bytes) as f64)
    }

    pub fn peak(&self) -> Bytes {
        Bytes(self.peak as f64)
    }
}
