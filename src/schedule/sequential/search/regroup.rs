//! Two ways to save switches while keeping as close as possible to a *guide*, an order with a low peak.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::schedule::dag::{Countdown, Direction, TaskId, positions};
use crate::schedule::graph::Graph;
use crate::schedule::lists::Lists;

/// Follows the guide, but stays on a platform while one of its ready tasks is at most `reach` places ahead.
pub fn within_reach(graph: &Graph, guide: &[TaskId], reach: usize, direction: Direction) -> Vec<TaskId> {
    let (before, after) = graph.dag.seen(direction);
    let mut guide = guide.to_vec();
    direction.turn(&mut guide);
    let place = positions(&guide);
    let anywhere = graph.platforms();
    let queue_of = |task| graph.platform(task).unwrap_or(anywhere);
    let mut ready = vec![BinaryHeap::new(); anywhere + 1];
    for &task in guide.iter().filter(|&&task| before[task].is_empty()) {
        ready[queue_of(task)].push(Reverse(place[task]));
    }

    let mut waiting = Countdown::of(before);
    let mut done = vec![false; guide.len()];
    let mut order = Vec::with_capacity(guide.len());
    let (mut head, mut current) = (0, anywhere);
    while let Some(first_undone) = (head..guide.len()).find(|&place| !done[place]) {
        head = first_undone;
        let nearest = ready[current].peek().max(ready[anywhere].peek()).map(|&Reverse(place)| place);
        let next = nearest.filter(|&place| place - head <= reach).unwrap_or(head);
        let task = guide[next];
        ready[queue_of(task)].pop();
        done[next] = true;
        order.push(task);
        current = graph.platform(task).unwrap_or(current);
        waiting.tick(&after[task]).for_each(|task| ready[queue_of(task)].push(Reverse(place[task])));
    }
    direction.turn(&mut order);
    order
}

/// Keeps the runs of `pattern`, puts each task in the first that can take it, and follows the guide within each.
pub fn into_runs(graph: &Graph, guide: &[TaskId], pattern: &[TaskId], direction: Direction) -> Vec<TaskId> {
    let (before, _) = graph.dag.seen(direction);
    let (mut guide, mut runs) =
        (guide.to_vec(), Vec::from_iter(pattern.iter().filter_map(|&task| graph.platform(task))));
    direction.turn(&mut guide);
    direction.turn(&mut runs);
    runs.dedup();
    let runs_of = Lists::group(graph.platforms(), runs.iter().copied().zip(0_usize..));
    let mut run = vec![0; guide.len()];
    for &task in &guide {
        let earliest = before[task].iter().map(|&other| run[other]).max().unwrap_or(0);
        run[task] = graph.platform(task).map_or(earliest, |platform| {
            let own = &runs_of[platform];
            own[own.partition_point(|&run| run < earliest)]
        });
    }
    guide.sort_by_key(|&task| run[task]);
    direction.turn(&mut guide);
    guide
}
