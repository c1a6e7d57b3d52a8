//! The schedulers against published examples, and against brute force on random graphs.

mod choice;
mod orders;
mod parallel;
mod search;

use super::budget::Rng;
use super::*;
use crate::types::cancel::Cancel;
use crate::types::units::{Bytes, BytesPerSecond, Seconds};

const COSTS: Overheads = Overheads {
    switch: Seconds(7.0),
    between_platforms: BytesPerSecond(10.0),
    disk_write: BytesPerSecond(2.0),
    disk_read: BytesPerSecond(4.0),
};

/// A workflow as it was given, for oracles that share no code with the schedulers.
#[derive(Clone, Debug)]
struct Case {
    tasks: Vec<GraphTask>,
    edges: Vec<Edge>,
}

impl Case {
    /// Each task is its platform, its output and the tasks that it reads, and takes one second.
    fn of(tasks: &[(Option<PlatformId>, f64, &[TaskId])]) -> Self {
        let mut case = Self { tasks: Vec::new(), edges: Vec::new() };
        tasks.iter().for_each(|&(platform, output, inputs)| case.push(platform, output, inputs.iter().copied()));
        case
    }

    fn push(&mut self, platform: Option<PlatformId>, output: f64, inputs: impl IntoIterator<Item = TaskId>) {
        let to = self.tasks.len();
        self.edges.extend(inputs.into_iter().map(|from| Edge { from, to, read: Some(self.tasks[from].output) }));
        self.tasks.push(GraphTask { platform, seconds: Seconds(1.0), output: Bytes(output) });
    }

    /// Ids are not topological. Some tasks run anywhere, take no time or make nothing; some edges only order or repeat.
    fn random(tasks: usize, rng: &mut Rng) -> Self {
        let platforms = 1 + rng.below(4);
        let amount = |rng: &mut Rng| if rng.chance(0.1) { 0.0 } else { rng.length(100) as f64 };
        let mut case = Self::of(&[]);
        let mut ids: Vec<TaskId> = Vec::new();
        for id in 0..tasks {
            let platform = rng.chance(0.85).then(|| rng.below(platforms));
            case.tasks.push(GraphTask { platform, seconds: Seconds(amount(rng)), output: Bytes(amount(rng)) });
            ids.insert(rng.below(id + 1), id);
        }
        for later in 1..tasks {
            for _ in 0..rng.below(4) {
                let from = ids[later - rng.length(later)];
                case.edges.push(Edge {
                    from,
                    to: ids[later],
                    read: rng.chance(0.85).then_some(case.tasks[from].output),
                });
            }
        }
        case
    }

    /// Fig. 1 of Xu et al., 2021, with tasks A to L. The paper gives no sizes.
    fn figure_1() -> Self {
        let (p1, p2) = (Some(0), Some(1));
        Self::of(&[
            (None, 800.0, &[]),
            (p1, 500.0, &[0]),
            (p2, 600.0, &[0]),
            (p1, 300.0, &[1]),
            (p2, 400.0, &[2]),
            (p1, 200.0, &[3]),
            (p2, 250.0, &[4]),
            (p1, 50.0, &[5, 6]),
            (p2, 20.0, &[6]),
            (p1, 350.0, &[4]),
            (p1, 150.0, &[9]),
            (p1, 10.0, &[10]),
        ])
    }

    fn graph(&self) -> Graph {
        Graph::new(self.tasks.clone(), &self.edges).unwrap()
    }

    fn is_ready(&self, task: TaskId, done: &[TaskId]) -> bool {
        !done.contains(&task) && self.edges.iter().all(|edge| edge.to != task || done.contains(&edge.from))
    }

    fn assert_is_order(&self, order: &[TaskId]) {
        let mut position = vec![None; self.tasks.len()];
        order.iter().enumerate().for_each(|(at, &task)| position[task] = Some(at));
        assert!(order.len() == position.len() && !position.contains(&None), "not each task once: {order:?}");
        assert!(self.edges.iter().all(|edge| position[edge.from] < position[edge.to]), "not topological: {order:?}");
    }

    fn all_orders(&self) -> Vec<Vec<TaskId>> {
        let extend = |order: Vec<TaskId>| {
            let ready = (0..self.tasks.len()).filter(|&task| self.is_ready(task, &order));
            ready.map(|task| [&order[..], &[task]].concat()).collect::<Vec<_>>()
        };
        self.tasks.iter().fold(vec![Vec::new()], |orders, _| orders.into_iter().flat_map(extend).collect())
    }

    fn readers(&self, output: TaskId) -> impl Iterator<Item = TaskId> {
        self.edges.iter().filter(move |edge| edge.from == output && edge.read.is_some()).map(|edge| edge.to)
    }

    /// The running task's output, and every output that a task not yet finished will read.
    fn live_at(&self, order: &[TaskId], position: usize) -> f64 {
        let (done, to_come) = order.split_at(position);
        let held = done.iter().filter(|&&output| self.readers(output).any(|reader| to_come.contains(&reader)));
        held.chain([&to_come[0]]).map(|&output| self.tasks[output].output.0).sum()
    }

    fn switches_and_peak(&self, order: &[TaskId]) -> (usize, u64) {
        let platforms: Vec<_> = order.iter().filter_map(|&task| self.tasks[task].platform).collect();
        let peak = (0..order.len()).map(|position| self.live_at(order, position) as u64).max();
        (platforms.windows(2).filter(|pair| pair[0] != pair[1]).count(), peak.unwrap_or(0))
    }
}

fn cancelled() -> Cancel {
    let cancel = Cancel::default();
    cancel.cancel();
    cancel
}
