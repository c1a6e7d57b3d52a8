//! Kahn's order with three rules for choosing among the ready tasks. O(V + E), whatever the number of platforms.
//!
//! Algorithm 1 of Xu, Liu, Gu and Wang, "Multi-platform analysis task flow scheduling optimization based on cost
//! model", 2021:
//!
//! 1. Prefer a task on the current platform.
//! 2. Among those, prefer a successor of the last task.
//! 3. If there is none, take any task.
//!
//! The paper leaves ties open. Here rule 3 prefers a successor too, and the task that became ready first wins.

use std::collections::VecDeque;

use crate::schedule::dag::{Countdown, TaskId};
use crate::schedule::graph::{Graph, PlatformId};

pub fn platform_first(graph: &Graph) -> Vec<TaskId> {
    let mut waiting = Countdown::of(&graph.dag.parents);
    let mut ready = ReadyList::new(graph);
    ready.extend(graph.dag.sources());
    let mut order = Vec::with_capacity(graph.tasks.len());
    let mut current = None;
    let mut successors = 0..0;
    loop {
        let fits = |&entry: &Entry| current.is_none() || ready.platform(entry).is_none_or(|own| Some(own) == current);
        let next = (successors.clone().find(fits))
            .or_else(|| ready.first_that_fits(current?))
            .or_else(|| successors.next())
            .or_else(|| ready.first());
        let Some(entry) = next else { return order };
        let task = ready.take(entry);
        order.push(task);
        current = graph.platform(task).or(current);
        successors = ready.extend(waiting.tick(graph.dag.children(task)));
    }
}

/// A place in the ready list: the lower, the earlier its task became ready.
type Entry = usize;

/// The paper's set S, with a queue for each platform. Entries that were taken are skipped when they reach a head.
struct ReadyList<'a> {
    graph: &'a Graph,
    tasks: Vec<TaskId>,
    taken: Vec<bool>,
    head: Entry,
    /// The last queue holds the tasks that run anywhere.
    queues: Vec<VecDeque<Entry>>,
}

impl<'a> ReadyList<'a> {
    fn new(graph: &'a Graph) -> Self {
        let (tasks, queues) = (graph.tasks.len(), vec![VecDeque::new(); graph.platforms() + 1]);
        Self { graph, tasks: Vec::with_capacity(tasks), taken: vec![false; tasks], head: 0, queues }
    }

    fn anywhere(&self) -> usize {
        self.queues.len() - 1
    }

    fn platform(&self, entry: Entry) -> Option<PlatformId> {
        self.graph.platform(self.tasks[entry])
    }

    fn extend(&mut self, tasks: impl Iterator<Item = TaskId>) -> std::ops::Range<Entry> {
        let first = self.tasks.len();
        for task in tasks {
            let queue = self.graph.platform(task).unwrap_or(self.anywhere());
            self.queues[queue].push_back(self.tasks.len());
            self.tasks.push(task);
        }
        first..self.tasks.len()
    }

    fn take(&mut self, entry: Entry) -> TaskId {
        self.taken[entry] = true;
        self.tasks[entry]
    }

    fn first(&mut self) -> Option<Entry> {
        self.head = (self.head..self.tasks.len()).find(|&entry| !self.taken[entry])?;
        Some(self.head)
    }

    fn first_that_fits(&mut self, platform: PlatformId) -> Option<Entry> {
        let heads = [platform, self.anywhere()].into_iter().filter_map(|queue| {
            let queue = &mut self.queues[queue];
            while queue.pop_front_if(|entry| self.taken[*entry]).is_some() {}
            queue.front().copied()
        });
        heads.min()
    }
}
