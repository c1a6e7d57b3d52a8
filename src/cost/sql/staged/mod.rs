//! The stage model: counts the work of the plan that Spark would run, and finds how much of it lies on the way to the end.
//!
//! The result is an amount of each [`Term`] that is already divided among cores and overlapping stages. So a query's
//! time is a plain sum of amounts times costs, and the costs can be learned by regression.

mod expressions;
mod steps;
mod terms;

pub use terms::{Resource, Term, Work};

use self::steps::Counter;
use crate::cancel::Cancel;
use crate::cluster::Cluster;
use crate::refusal::Refusal;
use crate::sql::physical::{Execution, Stage, StageId};
use crate::sql::plan::Plan;
use crate::sql::rows::Estimates;

/// The driver starts tasks one by one; this many take it as long as a wave of empty tasks does.
const DISPATCHES_IN_A_WAVE: f64 = 20.0;

/// The work that makes up a query's elapsed time.
pub struct Elapsed {
    /// By step id. The last step of a stage also bears the cost of starting it.
    pub steps: Vec<Work>,
    pub total: Work,
}

/// Times under the default costs.
#[derive(Clone, Copy, Default)]
struct Span {
    /// Until a stage ends, with its inputs, if it has the cluster to itself.
    finish: f64,
    /// For how long the same work would keep the whole cluster busy.
    load: f64,
}

pub fn elapsed(
    plan: &Plan,
    estimates: &Estimates,
    execution: &Execution<'_>,
    cluster: &Cluster,
    cancel: &Cancel,
) -> Result<Elapsed, Refusal> {
    let mut steps = vec![Work::default(); execution.steps.len()];
    let mut spans: Vec<Span> = Vec::new();
    for stage in &execution.stages {
        cancel.check()?;
        let mut span = wait_for(&stage.inputs, &spans);
        for (place, id) in stage.steps.iter().enumerate() {
            let step = &execution.steps[*id];
            let in_tasks = Counter { plan, estimates, cluster, execution, step, tasks: stage.tasks }.count();
            let in_driver = driver_work(stage, place + 1 == stage.steps.len(), cluster);
            span.load += in_tasks.seconds(|_| 1.0) / cluster.slots() + in_driver.seconds(|_| 1.0);
            steps[*id] = in_tasks.times(stage.tasks.critical_share(cluster.slots()));
            steps[*id] += &in_driver;
            span.finish += steps[*id].seconds(|_| 1.0);
        }
        spans.push(span);
    }

    // Stages that run side by side share the time that they take together. One that nothing reads gets none.
    let mut weights = vec![0.0; spans.len()];
    weights[execution.result] = 1.0;
    share_out(1.0, &execution.subqueries, &spans, &mut weights);
    let mut total = Work::default();
    total.add(Term::Query, 1.0);
    for (id, stage) in execution.stages.iter().enumerate().rev() {
        share_out(weights[id], &stage.inputs, &spans, &mut weights);
        for step in &stage.steps {
            steps[*step] = std::mem::take(&mut steps[*step]).times(weights[id]);
            total += &steps[*step];
        }
    }
    Ok(Elapsed { steps, total })
}

fn driver_work(stage: &Stage, is_last_step: bool, cluster: &Cluster) -> Work {
    let mut work = Work::default();
    work.add(Term::Step, 1.0);
    if is_last_step {
        let waves = (stage.tasks.count / cluster.slots()).ceil() + stage.tasks.count / DISPATCHES_IN_A_WAVE;
        work.add(Term::Stage, stage.launches);
        work.add(Term::Wave, stage.launches * waves);
    }
    work
}

/// Independent stages run at once: they take as long as the slowest, or as the cluster needs for all their work.
fn wait_for(inputs: &[StageId], spans: &[Span]) -> Span {
    let load = inputs.iter().map(|input| spans[*input].load).sum();
    Span { finish: inputs.iter().map(|input| spans[*input].finish).fold(load, f64::max), load }
}

fn share_out(weight: f64, inputs: &[StageId], spans: &[Span], weights: &mut [f64]) {
    let one_by_one: f64 = inputs.iter().map(|input| spans[*input].finish).sum();
    let share = wait_for(inputs, spans).finish / one_by_one;
    inputs.iter().for_each(|input| weights[*input] = weight * share);
}
