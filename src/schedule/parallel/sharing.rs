//! The times of tasks that run side by side on one cluster, by processor sharing.
//!
//! Each task occupies a share of the cluster when it runs alone. While the running tasks' shares add up to 1 or less,
//! they fill one another's idle capacity. Beyond that, all of them slow down by that sum. So two tasks of 10 s with a
//! share of 0.75 each both end after 15 s. A task with no share, such as one with a declared time, never slows down.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::cost_matrix::CostMatrix;
use super::judge::Proposal;
use super::partial_schedule::Slot;
use crate::schedule::dag::TaskId;

/// Tasks by a time, the earliest first. Times are never negative, so their bits sort as they do.
#[derive(Default)]
struct Agenda(BinaryHeap<Reverse<(u64, TaskId)>>);

impl Agenda {
    fn add(&mut self, time: f64, task: TaskId) {
        self.0.push(Reverse((time.abs().to_bits(), task)));
    }

    fn next_time(&self) -> f64 {
        self.0.peek().map_or(f64::INFINITY, |Reverse((bits, _))| f64::from_bits(*bits))
    }

    fn pop(&mut self) -> Option<TaskId> {
        self.0.pop().map(|Reverse((_, task))| task)
    }
}

/// As [`Proposal::slots`], with the tasks slowing one another down.
pub fn slots(matrix: &CostMatrix, proposal: &Proposal) -> Vec<Slot> {
    let tasks = proposal.order.len();
    let mut slots: Vec<Slot> = proposal.resource.iter().map(|&resource| Slot { resource, ..Slot::default() }).collect();
    // A task waits for its parents, and for the task before it on its resource.
    let mut awaited: Vec<usize> = (0..tasks).map(|task| matrix.parents[task].len()).collect();
    let (mut next_on_resource, mut last) = (vec![None; tasks], vec![None; matrix.resources().len()]);
    for &task in &proposal.order {
        if let Some(before) = last[slots[task].resource].replace(task) {
            next_on_resource[before] = Some(task);
            awaited[task] += 1;
        }
    }

    // `progress` is the clock of the tasks that share the cluster. It runs slower than `now` while that is overloaded.
    let (mut now, mut progress, mut load) = (0.0, 0.0, 0.0f64);
    let (mut starts, mut finishes, mut shared_finishes) = (Agenda::default(), Agenda::default(), Agenda::default());
    (0..tasks).filter(|&task| awaited[task] == 0).for_each(|task| starts.add(0.0, task));
    loop {
        let slowdown = load.max(1.0);
        let shared_finish = now + (shared_finishes.next_time() - progress).max(0.0) * slowdown;
        let next = shared_finish.min(finishes.next_time()).min(starts.next_time());
        progress += (next - now) / slowdown;
        now = next;
        let finishing = if shared_finish == now { shared_finishes.pop() } else { None };
        let finishing = finishing.or_else(|| if finishes.next_time() == now { finishes.pop() } else { None });
        if let Some(task) = finishing {
            slots[task].finish = now;
            load -= matrix.cluster_share(task, slots[task].resource);
            let resource = slots[task].resource;
            let children = matrix.children[task].iter().map(|link| {
                (link.task, now + if proposal.resource[link.task] == resource { 0.0 } else { link.transfer })
            });
            for (waiting, ready) in children.chain(next_on_resource[task].map(|next| (next, now))) {
                slots[waiting].start = slots[waiting].start.max(ready);
                awaited[waiting] -= 1;
                if awaited[waiting] == 0 {
                    starts.add(slots[waiting].start, waiting);
                }
            }
        } else if let Some(task) = starts.pop() {
            let (seconds, share) =
                (matrix.seconds(task, slots[task].resource), matrix.cluster_share(task, slots[task].resource));
            if share > 0.0 {
                shared_finishes.add(progress + seconds, task);
            } else {
                finishes.add(now + seconds, task);
            }
            load += share;
        } else {
            return slots;
        }
    }
}

/// The time that the cluster needs for all the tasks' work, if it is never idle.
pub fn min_makespan(matrix: &CostMatrix) -> f64 {
    let min_load = |task| {
        let loads = matrix.options(task).map(|(resource, seconds)| seconds * matrix.cluster_share(task, resource));
        loads.fold(f64::INFINITY, f64::min)
    };
    matrix.graph.ids().map(min_load).sum()
}
