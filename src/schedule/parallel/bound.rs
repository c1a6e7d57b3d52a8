//! A time before which no schedule can finish.

use super::pool::Pool;
use crate::schedule::dag::TaskId;

pub fn lower_bound(pool: &Pool) -> f64 {
    longest_path(pool).max(shared_work(pool))
}

/// The finish if no task ever had to wait for a resource, and each could run on several at once.
fn longest_path(pool: &Pool) -> f64 {
    let resources = pool.resources().len();
    let mut finish_on = vec![0.0; pool.graph.tasks.len() * resources];
    let mut soonest = vec![f64::INFINITY; pool.graph.tasks.len()];
    for &task in pool.graph.dag.order() {
        for resource in pool.resources() {
            let arrivals = pool.parents[task].iter().map(|parent| {
                f64::min(finish_on[parent.task * resources + resource], soonest[parent.task] + parent.transfer)
            });
            let finish = arrivals.fold(0.0, f64::max) + pool.seconds(task, resource);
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
fn shared_work(pool: &Pool) -> f64 {
    let (mut usual, mut own) = (vec![0.0; pool.resources().len()], vec![0.0; pool.resources().len()]);
    for task in pool.graph.ids() {
        for (resource, seconds) in pool.options(task) {
            usual[resource] += pool.mean_seconds[task];
            own[resource] += seconds;
        }
    }
    let speeds: Vec<f64> =
        usual.iter().zip(own).map(|(usual, own)| if own > 0.0 { usual / own } else { 0.0 }).collect();
    let least_work =
        |task: TaskId| pool.options(task).map(|(at, seconds)| seconds * speeds[at]).fold(f64::INFINITY, f64::min);
    let finish = pool.graph.ids().map(least_work).sum::<f64>() / speeds.iter().sum::<f64>();
    if finish.is_finite() { finish } else { 0.0 }
}
