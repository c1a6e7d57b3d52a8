//! Which task must come before which, known to be free of cycles.

use std::ops::Range;

use super::lists::Lists;
use super::sequential::topological_order;

/// Tasks are numbered from 0 in the order of the request, which settles every tie.
pub type TaskId = usize;

#[derive(Clone, Debug)]
pub struct Dag {
    pub(super) parents: Lists<TaskId>,
    pub(super) children: Lists<TaskId>,
    order: Vec<TaskId>,
}

/// Each task must come before the next, and the last before the first. It starts at its lowest id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cycle(pub Vec<TaskId>);

impl Dag {
    /// Edges are `(from, to)`, and may repeat.
    pub fn new(tasks: usize, edges: impl IntoIterator<Item = (TaskId, TaskId)>) -> Result<Self, Cycle> {
        let edges: Vec<_> = edges.into_iter().collect();
        let parents = Lists::group(tasks, edges.iter().copied()).reversed();
        let mut dag = Self { children: parents.reversed(), parents, order: Vec::new() };
        dag.order = topological_order(&dag);
        if dag.order.len() < tasks { Err(dag.cycle()) } else { Ok(dag) }
    }

    /// Every task after its parents.
    pub fn order(&self) -> &[TaskId] {
        &self.order
    }

    /// In rising order, each once.
    pub fn parents(&self, task: TaskId) -> &[TaskId] {
        &self.parents[task]
    }

    /// In rising order, each once.
    pub fn children(&self, task: TaskId) -> &[TaskId] {
        &self.children[task]
    }

    pub(super) fn tasks(&self) -> Range<TaskId> {
        0..self.parents.ids()
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = TaskId> {
        self.tasks().filter(|&task| self.parents(task).is_empty())
    }

    /// Each task that the order could not reach has such a parent too, so a walk along them must meet itself.
    fn cycle(&self) -> Cycle {
        let mut stuck = vec![true; self.tasks().len()];
        self.order.iter().for_each(|&task| stuck[task] = false);
        let mut walked_at = vec![None; stuck.len()];
        let mut walk = Vec::new();
        let mut next = self.tasks().find(|&task| stuck[task]);
        while let Some(task) = next {
            if let Some(start) = walked_at[task].replace(walk.len()) {
                walk.drain(..start);
                break;
            }
            walk.push(task);
            next = self.parents(task).iter().copied().find(|&parent| stuck[parent]);
        }
        walk.reverse();
        let lowest = (0..walk.len()).min_by_key(|&index| walk[index]).unwrap_or(0);
        walk.rotate_left(lowest);
        Cycle(walk)
    }
}

/// For each task, how many of those in a list of its own (its parents, say, or its readers) have yet to run.
#[derive(Clone)]
pub struct Countdown(Vec<u32>);

impl Countdown {
    pub fn of(lists: &Lists<TaskId>) -> Self {
        Self((0..lists.ids()).map(|task| lists[task].len() as u32).collect())
    }

    pub fn left(&self, task: TaskId) -> u32 {
        self.0[task]
    }

    /// Counts one off for each of `tasks`, and yields those that reach zero.
    pub fn tick(&mut self, tasks: &[TaskId]) -> impl Iterator<Item = TaskId> {
        tasks.iter().copied().filter(|&task| {
            self.0[task] -= 1;
            self.0[task] == 0
        })
    }
}

/// Where each task stands in `order`.
pub fn positions(order: &[TaskId]) -> Vec<usize> {
    let mut positions = vec![0; order.len()];
    for (position, &task) in order.iter().enumerate() {
        positions[task] = position;
    }
    positions
}
