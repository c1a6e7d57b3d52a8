//! Which task must come before which, known to be free of cycles.

use std::ops::Range;

use super::lists::Lists;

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

/// The direction of a walk over the graph. Many algorithms here work in both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::Forward, Self::Backward];

    /// Counts a position among `len` from the end where the walk starts, or back again.
    pub fn mirror(self, position: usize, len: usize) -> usize {
        if self == Self::Forward { position } else { len - 1 - position }
    }

    /// Turns an order into a walk in this direction, or back again.
    pub fn turn(self, order: &mut [TaskId]) {
        if self == Self::Backward {
            order.reverse();
        }
    }
}

impl Dag {
    /// Edges are `(from, to)`, and may repeat.
    pub fn new(tasks: usize, edges: impl IntoIterator<Item = (TaskId, TaskId)>) -> Result<Self, Cycle> {
        let edges: Vec<_> = edges.into_iter().collect();
        let parents = Lists::group(tasks, edges.iter().map(|&(from, to)| (to, from))).into_sets();
        Ok(Self { order: parents_first(&parents)?, children: parents.reversed(), parents })
    }

    /// The request's order, but for parents that had to be brought forward.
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

    /// What must come before each task and what after it, when the graph is walked in `direction`.
    pub(super) fn seen(&self, direction: Direction) -> (&Lists<TaskId>, &Lists<TaskId>) {
        match direction {
            Direction::Forward => (&self.parents, &self.children),
            Direction::Backward => (&self.children, &self.parents),
        }
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = TaskId> {
        self.tasks().filter(|&task| self.parents(task).is_empty())
    }
}

/// Depth first along parents. A walk that meets itself has found a cycle.
fn parents_first(parents: &Lists<TaskId>) -> Result<Vec<TaskId>, Cycle> {
    let (mut entered, mut placed) = (vec![false; parents.ids()], vec![false; parents.ids()]);
    let mut order = Vec::with_capacity(parents.ids());
    let mut walk = Vec::new();
    for root in 0..parents.ids() {
        if !std::mem::replace(&mut entered[root], true) {
            walk.push((root, parents[root].iter()));
        }
        while let Some((task, unvisited)) = walk.last_mut() {
            match unvisited.find(|&&parent| !placed[parent]) {
                None => {
                    placed[*task] = true;
                    order.push(*task);
                    walk.pop();
                }
                Some(&parent) if entered[parent] => {
                    let others = walk.iter().rev().map(|&(task, _)| task).take_while(|&task| task != parent);
                    let mut cycle: Vec<TaskId> = others.chain([parent]).collect();
                    let lowest = (0..cycle.len()).min_by_key(|&index| cycle[index]).unwrap_or(0);
                    cycle.rotate_left(lowest);
                    return Err(Cycle(cycle));
                }
                Some(&parent) => {
                    entered[parent] = true;
                    walk.push((parent, parents[parent].iter()));
                }
            }
        }
    }
    Ok(order)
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
