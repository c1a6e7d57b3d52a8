//! Critical Path On a Processor: the critical path is pinned to the resource that runs it soonest, and every other
//! task goes where it finishes first. Ready tasks are taken by upward plus downward rank.
//!
//! Topcuoglu, Hariri and Wu, "Performance-effective and low-complexity task scheduling for heterogeneous computing",
//! IEEE TPDS 13(3), 2002.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::cost_matrix::CostMatrix;
use super::heft::upward_ranks;
use super::judge::Proposal;
use super::partial_schedule::PartialSchedule;
use crate::schedule::dag::{Countdown, TaskId};
use crate::schedule::scheduled_task::ResourceId;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

pub fn cpop(matrix: &CostMatrix, cancel: &Cancel) -> Result<Proposal, Refusal> {
    let dag = &matrix.graph.dag;
    let seconds = &matrix.mean_seconds;
    let (upward, downward) = (upward_ranks(matrix, seconds), downward_ranks(matrix, seconds));
    let pinned = pin(matrix, &critical_path(matrix, &upward));

    // The bits of floats that are not negative sort as the floats do.
    let by_priority = |task: TaskId| ((upward[task] + downward[task]).to_bits(), Reverse(task));
    let mut ready: BinaryHeap<_> = dag.sources().map(by_priority).collect();
    let mut waiting = Countdown::of(&dag.parents);
    let mut partial = PartialSchedule::new(matrix, cancel);
    while let Some((_, Reverse(task))) = ready.pop() {
        match pinned[task] {
            Some(resource) => partial.place(task, partial.slot_on(task, resource))?,
            None => partial.place_for_earliest_finish(task)?,
        }
        ready.extend(waiting.tick(dag.children(task)).map(by_priority));
    }
    Ok(partial.into_proposal())
}

/// The longest way from the beginning to a task's start: rank(i) = max over parents j of (rank(j) + w(j) + c(j, i)).
fn downward_ranks(matrix: &CostMatrix, seconds: &[f64]) -> Vec<f64> {
    let mut ranks = vec![0.0; seconds.len()];
    for &task in matrix.graph.dag.order() {
        let ways =
            matrix.parents[task].iter().map(|parent| ranks[parent.task] + seconds[parent.task] + parent.transfer);
        ranks[task] = ways.fold(0.0, f64::max);
    }
    ranks
}

fn critical_path(matrix: &CostMatrix, upward: &[f64]) -> Vec<TaskId> {
    let entry = matrix.graph.dag.sources().min_by(|&a, &b| upward[b].total_cmp(&upward[a]));
    let next = |&task: &TaskId| {
        let ways = matrix.children[task].iter().map(|child| (child.transfer + upward[child.task], child.task));
        ways.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, child)| child)
    };
    std::iter::successors(entry, next).collect()
}

/// The paper's resources run everything. Where none serves the whole path, the one that serves most gets its part.
fn pin(matrix: &CostMatrix, path: &[TaskId]) -> Vec<Option<ResourceId>> {
    let served = |resource| path.iter().copied().filter(move |&task| matrix.seconds(task, resource).is_finite());
    let cost = |&resource: &ResourceId| {
        let seconds = served(resource).fold(0.0, |sum, task| sum + matrix.seconds(task, resource));
        (Reverse(served(resource).count()), seconds.to_bits())
    };
    let mut pinned = vec![None; matrix.graph.tasks.len()];
    if let Some(resource) = matrix.resources().min_by_key(cost) {
        served(resource).for_each(|task| pinned[task] = Some(resource));
    }
    pinned
}
