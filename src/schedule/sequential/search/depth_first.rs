//! Orders with a low peak, built in one pass that ignores platforms.
//!
//! Pick a goal and run what it still needs, depth first. The input that needs most memory beyond its own output goes
//! first, as in Sethi and Ullman's register allocation. A ready task that frees as much as it adds runs at once.

use std::collections::BinaryHeap;

use crate::schedule::budget::Rng;
use crate::schedule::dag::{Countdown, TaskId};
use crate::schedule::graph::Graph;
use crate::schedule::lists::Lists;

/// How the next goal is picked. Each suits another shape of graph.
#[derive(Clone, Copy, Debug)]
pub enum Strategy {
    /// The sinks, starting with the one that needs most memory.
    Sinks,
    /// The sinks, from one peripheral task of the graph to the opposite one.
    Sweep,
    /// A reader of the newest live output.
    Newest,
    /// A reader of the oldest live output, starting at a peripheral task.
    Oldest,
    /// A reader of the live output that has most bytes for each of its readers.
    Largest,
}

impl Strategy {
    pub const ALL: [Self; 5] = [Self::Newest, Self::Sinks, Self::Largest, Self::Oldest, Self::Sweep];
}

/// With `noise`, the choices rest on sizes that are off by factors of up to e^noise.
pub fn depth_first(graph: &Graph, goals: Strategy, noise: f64, rng: &mut Rng) -> Vec<TaskId> {
    let sizes: Vec<f64> = graph.ids().map(|task| graph.output(task) * rng.noise(noise)).collect();
    let (parents, needs) = neediest_first(graph, &sizes);
    let is_sink = |&task: &TaskId| graph.dag.children(task).is_empty();
    let mut sinks: Vec<TaskId> = graph.ids().filter(is_sink).collect();
    sinks.sort_by(|&a, &b| needs[a].total_cmp(&needs[b]));
    if matches!(goals, Strategy::Sweep | Strategy::Oldest) {
        // The last task of one breadth-first search is peripheral, and a second search from there crosses the graph.
        sinks = farthest_first(graph, &sinks).filter(is_sink).collect();
        sinks = farthest_first(graph, &sinks).filter(is_sink).collect();
    }

    let mut progress = Progress::new(graph, &sizes);
    let mut unfinished = BinaryHeap::new();
    let mut stack = Vec::new();
    loop {
        let reader = std::iter::from_fn(|| {
            let &(_, output) = unfinished.peek()?;
            Some(progress.next_reader(output).or_else(|| unfinished.pop().and(None)))
        });
        let Some(goal) = reader.flatten().next().or_else(|| sinks.pop()) else { return progress.order };
        let first_new = progress.order.len();
        stack.push((goal, parents[goal].iter()));
        while let Some((task, unvisited)) = stack.last_mut() {
            if let Some(&parent) = unvisited.find(|&&parent| !progress.done[parent]) {
                stack.push((parent, parents[parent].iter()));
            } else {
                progress.run(*task);
                stack.pop();
            }
        }
        for (position, &task) in progress.order.iter().enumerate().skip(first_new) {
            match (goals, progress.unread.left(task)) {
                (Strategy::Sinks | Strategy::Sweep, _) | (_, 0) => {}
                (Strategy::Newest, _) => unfinished.push((position as u64, task)),
                (Strategy::Oldest, _) => unfinished.push((!position as u64, task)),
                (Strategy::Largest, readers) => unfinished.push(((sizes[task] / f64::from(readers)).to_bits(), task)),
            }
        }
    }
}

/// A breadth-first search along edges in either direction, from its end back, as in reverse Cuthill-McKee.
fn farthest_first(graph: &Graph, starts: &[TaskId]) -> impl Iterator<Item = TaskId> + use<> {
    let (mut reached, mut is_reached) = (Vec::new(), vec![false; graph.tasks.len()]);
    let mut is_new = |&&task: &&TaskId| !std::mem::replace(&mut is_reached[task], true);
    let mut next = 0;
    for start in starts {
        reached.extend([start].into_iter().filter(&mut is_new));
        while let Some(&task) = reached.get(next) {
            reached.extend(graph.dag.parents(task).iter().chain(graph.dag.children(task)).filter(&mut is_new));
            next += 1;
        }
    }
    reached.into_iter().rev()
}

/// Each task's parents in the order to visit them, and the peak of making it if the graph were a tree.
fn neediest_first(graph: &Graph, sizes: &[f64]) -> (Lists<TaskId>, Vec<f64>) {
    let mut parents = graph.dag.parents.clone();
    let mut needs = vec![0.0; sizes.len()];
    for &task in graph.dag.order() {
        parents[task].sort_by(|&a, &b| f64::total_cmp(&(needs[b] - sizes[b]), &(needs[a] - sizes[a])));
        let (mut held, mut need) = (0.0, 0.0);
        for &parent in &parents[task] {
            need = f64::max(need, held + needs[parent]);
            held += sizes[parent];
        }
        needs[task] = need.max(held + sizes[task]);
    }
    (parents, needs)
}

struct Progress<'a> {
    graph: &'a Graph,
    order: Vec<TaskId>,
    done: Vec<bool>,
    waiting: Countdown,
    unread: Countdown,
    /// How many of an output's readers, from the first, are known to have run.
    readers_passed: Vec<usize>,
    sizes: &'a [f64],
    /// By how much the live bytes would grow if a task ran now.
    growth: Vec<f64>,
    candidates: Vec<TaskId>,
}

impl<'a> Progress<'a> {
    fn new(graph: &'a Graph, sizes: &'a [f64]) -> Self {
        Self {
            graph,
            order: Vec::with_capacity(sizes.len()),
            done: vec![false; sizes.len()],
            waiting: Countdown::of(&graph.dag.parents),
            unread: Countdown::of(&graph.readers),
            readers_passed: vec![0; sizes.len()],
            sizes,
            growth: graph.ids().map(|task| if graph.readers[task].is_empty() { 0.0 } else { sizes[task] }).collect(),
            candidates: Vec::new(),
        }
    }

    fn next_reader(&mut self, output: TaskId) -> Option<TaskId> {
        let rest = &self.graph.readers[output][self.readers_passed[output]..];
        let passed = rest.iter().take_while(|&&reader| self.done[reader]).count();
        self.readers_passed[output] += passed;
        rest.get(passed).copied()
    }

    /// Runs a ready task, unless it has run, and then every task that adds no live bytes.
    fn run(&mut self, task: TaskId) {
        self.growth[task] = 0.0;
        self.candidates.push(task);
        while let Some(task) = self.candidates.pop() {
            if self.done[task] || self.waiting.left(task) > 0 || self.growth[task] > 0.0 {
                continue;
            }
            self.done[task] = true;
            self.order.push(task);
            self.candidates.extend(self.waiting.tick(self.graph.dag.children(task)));
            self.unread.tick(&self.graph.inputs[task]).for_each(drop);
            for &output in self.graph.inputs[task].iter().chain([&task]) {
                if self.unread.left(output) == 1
                    && let Some(last_reader) = self.next_reader(output)
                {
                    self.growth[last_reader] -= self.sizes[output];
                    self.candidates.push(last_reader);
                }
            }
        }
    }
}
