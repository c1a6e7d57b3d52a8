//! Performance Effective Task Scheduling: level by level, and within a level by falling rank, each task goes where it
//! finishes first.
//!
//! Ilavarasan and Thambidurai, "Low complexity performance effective task scheduling algorithm for heterogeneous
//! computing environments", Journal of Computer Science 3(2), 2007.

use super::cost_matrix::CostMatrix;
use super::judge::Proposal;
use super::partial_schedule::PartialSchedule;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

pub fn pets(matrix: &CostMatrix, cancel: &Cancel) -> Result<Proposal, Refusal> {
    let dag = &matrix.graph.dag;
    // The paper's ACC, DTC and RPT: average computation cost, data transfer cost and rank of predecessor task.
    let computation = &matrix.mean_seconds;
    let (mut level, mut rank) = (vec![0; computation.len()], vec![0.0; computation.len()]);
    for &task in dag.order() {
        let transfer: f64 = matrix.children[task].iter().map(|child| child.transfer).sum();
        let predecessor = dag.parents(task).iter().map(|&parent| rank[parent]).fold(0.0, f64::max);
        rank[task] = (computation[task] + transfer + predecessor).round();
        level[task] = dag.parents(task).iter().map(|&parent| level[parent] + 1).max().unwrap_or(0_usize);
    }

    let mut order: Vec<_> = dag.tasks().collect();
    order.sort_by(|&a, &b| {
        level[a].cmp(&level[b]).then(rank[b].total_cmp(&rank[a])).then(computation[a].total_cmp(&computation[b]))
    });
    let mut partial = PartialSchedule::new(matrix, cancel);
    for task in order {
        partial.place_for_earliest_finish(task)?;
    }
    Ok(partial.into_proposal())
}
