//! Heterogeneous Earliest Finish Time: by falling upward rank, each task goes where it finishes first.
//!
//! Topcuoglu, Hariri and Wu, "Performance-effective and low-complexity task scheduling for heterogeneous computing",
//! IEEE TPDS 13(3), 2002.

use super::draft::Draft;
use super::judge::Proposal;
use super::pool::Pool;
use crate::cancel::Cancel;
use crate::refusal::Refusal;
use crate::schedule::dag::TaskId;

pub fn heft(pool: &Pool, cancel: &Cancel) -> Result<Proposal, Refusal> {
    let mut draft = Draft::new(pool, cancel);
    for task in by_falling_rank(pool, &upward_ranks(pool, &pool.mean_seconds)) {
        draft.place_for_earliest_finish(task)?;
    }
    Ok(draft.into_proposal())
}

/// The longest way from a task's start to the end: rank(i) = w(i) + max over children j of (c(i, j) + rank(j)).
pub fn upward_ranks(pool: &Pool, seconds: &[f64]) -> Vec<f64> {
    let mut ranks = vec![0.0; seconds.len()];
    for &task in pool.graph.dag.order().iter().rev() {
        let onward = pool.children[task].iter().map(|child| child.transfer + ranks[child.task]);
        ranks[task] = seconds[task] + onward.fold(0.0, f64::max);
    }
    ranks
}

/// Ties keep a topological order, so a parent that takes no time still comes first.
pub fn by_falling_rank(pool: &Pool, ranks: &[f64]) -> Vec<TaskId> {
    let mut order = pool.graph.dag.order().to_vec();
    order.sort_by(|&a, &b| ranks[b].total_cmp(&ranks[a]));
    order
}
