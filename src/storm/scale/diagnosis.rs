//! Why more executors would not help. The symptoms are those of Floratou et al., "Dhalion", VLDB 2017.

use super::load::{Load, slow_executor};
use crate::storm::assignment::Location;
use crate::storm::deployment::Deployment;
use crate::storm::topology::{Grouping, Topology};

/// What keeps a topology from its goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Tasks,
    KeySkew,
    Grouping,
    SlowExecutor,
    MaxExecutors,
    Cluster,
    Latency,
    History,
}

pub type Diagnosis = (Obstacle, String);

/// Explains why a component is still busier than `target` after sizing.
pub fn of_overload(load: &Load, target: f64) -> Option<Diagnosis> {
    let (c, busy) = load.bottleneck().filter(|(_, busy)| *busy > target * (1.0 + 1e-6))?;
    let (component, percent) = (&load.topology.components[c], |share: f64| format!("{:.0}%", share * 100.0));
    let id = &component.id;
    let is_fed_by =
        |kinds: &[Grouping]| load.order.inputs[c].iter().any(|&s| kinds.contains(&load.topology.streams[s].grouping));
    let hottest = component.task_shares.iter().copied().fold(0.0, f64::max);
    let is_keyed = component.is_spout() || is_fed_by(&[Grouping::Fields, Grouping::Direct, Grouping::PartialKey]);
    let (obstacle, cause) = if is_keyed && hottest * component.tasks as f64 > 1.5 {
        (
            Obstacle::KeySkew,
            format!("one task has {} of its keys' tuples; split the hot key, or use `partial_key`", percent(hottest)),
        )
    } else if is_fed_by(&[Grouping::Global]) {
        (Obstacle::Grouping, "a `global` stream sends everything to one executor; pre-aggregate before it".to_owned())
    } else if is_fed_by(&[Grouping::All]) && component.parallelism < component.tasks || !load.is_sizable(c) {
        (Obstacle::Grouping, "an `all` stream sends everything to every executor".to_owned())
    } else {
        let needed = (component.parallelism as f64 * busy / target).ceil();
        let cause = format!("it has only {} tasks; submit it again with `tasks` of {needed} or more", component.tasks);
        (Obstacle::Tasks, cause)
    };
    Some((
        obstacle,
        format!("more executors will not help `{id}`, whose busiest executor stays at {}: {cause}", percent(busy)),
    ))
}

/// Reports an executor that was measured to be far slower than the others of its component.
pub fn of_measurements(
    deployment: &Deployment,
    topology: &Topology,
    locations: &[Vec<Option<Location>>],
) -> Option<Diagnosis> {
    let slow = topology.components.iter().enumerate().filter_map(|(c, it)| Some((c, slow_executor(it)?)));
    let (c, (executor, factor)) = slow.max_by(|a, b| a.1.1.total_cmp(&b.1.1))?;
    let place = locations[c][executor]
        .map(|location| format!(" on `{}`", deployment.nodes[location.node].id))
        .unwrap_or_default();
    let message = format!(
        "executor {executor} of `{}`{place} is slow, at {factor:.1} times the usual service time; more executors will \
         not help, so move it or repair its node",
        topology.components[c].id
    );
    Some((Obstacle::SlowExecutor, message))
}
