//! A time before which no schedule can finish.

use super::cost_matrix::CostMatrix;
use crate::schedule::dag::TaskId;

pub fn lower_bound(matrix: &CostMatrix) -> f64 {
    longest_path(matrix).max(shared_work(matrix))
}

/// The finish if no task ever had to wait for a resource, and each could run on several at once.
fn longest_path(matrix: &CostMatrix) -> f64 {
    let resources = matrix.resources().len();
    let mut finish_on = vec![0.0; matrix.graph.tasks.len() * resources];
    let mut soonest = vec![f64::INFINITY; matrix.graph.tasks.len()];
    for &task in matrix.graph.dag.order() {
        for resource in matrix.resources() {
            let arrivals = matrix.parents[task].iter().map(|parent| {
                f64::min(finish_on[parent.task * resources + resource], soonest[parent.task] + parent.transfer)
            });
            let finish = arrivals.fold(0.0, f64::max) + matrix.seconds(task, resource);
            finish_on[task * resources + resource] = finish;
            soonest[task] = soonest[task].min(finish);
        }
    }
    soonest.into_iter().fold(0.0, f64::max)
}

/// The finish if work could be divided at will.
///
/// Whatever weights the resources get, the last to finish is no earlier than their weighted mean. Weighting each by
/// its speed is the best choice where tasks differ only in size.
fn shared_work(matrix: &CostMatrix) -> f64 {
    let (mut usual, mut own) = (vec![0.0; matrix.resources().len()], vec![0.0; matrix.resources().len()]);
    for task in matrix.graph.ids() {
        for (resource, seconds) in matrix.options(task) {
            usual[resource] += matrix.mean_seconds[task];
            own[resource] += seconds;
        }
    }
    let speeds: Vec<f64> =
        usual.iter().zip(own).map(|(usual, own)| if own > 0.0 { usual / own } else { 0.0 }).collect();
    let least_work =
        |task: TaskId| matrix.options(task).map(|(at, seconds)| seconds * speeds[at]).fold(f64::INFINITY, f64::min);
    let finish = matrix.graph.ids().map(least_work).sum::<f64>() / speeds.iter().sum::<f64>();
    if finish.is_finite() { finish } else { 0.0 }
}
