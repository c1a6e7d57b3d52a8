//! The running state in a request: assignments, measurements, and the terms of a rebalance.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::names::{Directory, Names};
use super::numbers::{between, optional_amount, optional_positive};
use crate::api::check::{checked_name, conflict, each, inside};
use crate::api::json::Count;
use crate::storm::{Assignment, Current, Deployment, Executor, Flow, Location, Measured, Rebalance};
use crate::types::refusal::Refusal;

/// Where one executor runs. `executor` and `slot` count from 0.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Assignment)]
pub struct AssignmentBody {
    pub topology: String,
    pub component: String,
    pub executor: Count,
    pub node: String,
    pub slot: Count,
    /// For a component with `variants`. Default: the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
}

/// Replaces declared rates, traffic and loads. Any part may be missing.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Measurements)]
pub struct MeasuredBody {
    /// The time over which the rates were taken.
    pub window_seconds: Option<f64>,
    #[serde(default)]
    pub executors: Vec<MeasuredExecutor>,
    #[serde(default)]
    pub flows: Vec<MeasuredFlow>,
}

/// The measurements of one executor. Executors that are not measured get the mean of their component.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MeasuredExecutor {
    pub topology: String,
    pub component: String,
    pub executor: Count,
    pub in_per_s: Option<f64>,
    pub out_per_s: Option<f64>,
    /// The time for one tuple, on the executor's node in `current`.
    pub service_ms: Option<f64>,
    pub cpu: Option<f64>,
    /// From 0 to 1.
    pub queue_fill: Option<f64>,
    pub backlog_tuples: Option<f64>,
}

/// Traffic between two components. The flows of a stream add up to all its traffic. If they name both executors, they
/// also replace its grouping.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MeasuredFlow {
    pub topology: String,
    pub from: String,
    pub to: String,
    pub from_executor: Option<Count>,
    pub to_executor: Option<Count>,
    pub tuples_per_s: Option<f64>,
    pub bytes_per_s: Option<f64>,
}

/// Lets running executors move: after the cooldown, if `current` breaks a limit or the objective gains enough.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Rebalance)]
pub struct RebalanceBody {
    /// Lost executors count, but are placed whatever the budget.
    pub max_moves: Option<Count>,
    /// The most running workers that may restart. A worker restarts when an executor joins or leaves it.
    pub max_restarts: Option<Count>,
    /// The least gain that is worth a move, as a share of the objective's present value. Default 0.1.
    pub min_gain: Option<f64>,
    pub cooldown_seconds: Option<f64>,
    /// The time since the last change. By default, longer than any cooldown.
    pub since_last_seconds: Option<f64>,
}

impl Directory {
    pub fn current(&self, deployment: &Deployment, bodies: &[AssignmentBody]) -> Result<Current, Refusal> {
        let mut current = Current { assignment: Assignment::empty(deployment), lost: BTreeMap::new() };
        let mut workers = BTreeMap::new();
        each(bodies, |body| {
            let executor = self.executor(deployment, &body.topology, &body.component, body.executor)?;
            if current.assignment.location(executor).is_some() || current.lost.contains_key(&executor) {
                return Err(repeated(&body.component, executor));
            }
            let slot = body.slot.0 as usize;
            let Some(node) = self.nodes.get(&body.node) else {
                current.lost.insert(executor, (checked_name(&body.node, "node")?.to_owned(), slot));
                return Ok(());
            };
            let slots = deployment.nodes[node].slots;
            if slot >= slots {
                return Err(conflict("slot", format!("`{}` has {slots} slots, and they count from 0", body.node)));
            }
            let holder = *workers.entry((node, slot)).or_insert(executor.topology);
            if holder != executor.topology {
                let holder = &deployment.topologies[holder].name;
                return Err(conflict("slot", format!("slot {slot} of `{}` holds a worker of `{holder}`", body.node)));
            }
            let variants = &deployment.topologies[executor.topology].components[executor.component].variants;
            let names = || Names::of("variant", variants.iter().filter_map(|variant| variant.name.as_ref()));
            let variant = body.variant.as_ref().map_or(Ok(0), |name| names().find(name, "variant"))?;
            current.assignment.set(executor, Some(Location { node, slot, variant }));
            Ok(())
        })?;
        Ok(current)
    }

    fn executor(&self, deployment: &Deployment, topology: &str, id: &str, index: Count) -> Result<Executor, Refusal> {
        let topology = self.topologies.find(topology, "topology")?;
        let component = self.components[topology].find(id, "component")?;
        let index = executor_index(deployment, topology, component, index, "executor")?;
        Ok(Executor { topology, component, index })
    }
}

fn executor_index(
    deployment: &Deployment,
    t: usize,
    c: usize,
    Count(index): Count,
    field: &str,
) -> Result<usize, Refusal> {
    let component = &deployment.topologies[t].components[c];
    if index as usize >= component.parallelism {
        let message = format!("`{}` has {} executors, and they count from 0", component.id, component.parallelism);
        return Err(conflict(field, message));
    }
    Ok(index as usize)
}

fn repeated(component: &str, executor: Executor) -> Refusal {
    Refusal::wrong("repeated_executor", format!("executor {} of `{component}` is given twice", executor.index))
}

impl MeasuredBody {
    /// Stores the executors' measurements in their components, and returns the flows of each topology.
    pub fn record(&self, deployment: &mut Deployment, assignment: &Assignment) -> Result<Vec<Vec<Flow>>, Refusal> {
        let names = Directory::of(deployment);
        optional_positive(self.window_seconds, "window_seconds")?;
        inside("executors", self.record_executors(deployment, &names, assignment))?;
        inside("flows", self.to_flows(deployment, &names))
    }

    fn record_executors(
        &self,
        deployment: &mut Deployment,
        names: &Directory,
        locations: &Assignment,
    ) -> Result<(), Refusal> {
        let mut given = BTreeSet::new();
        each(&self.executors, |body| {
            let executor = names.executor(deployment, &body.topology, &body.component, body.executor)?;
            if !given.insert(executor) {
                return Err(repeated(&body.component, executor));
            }
            let location = locations.location(executor);
            let speed = location.map_or(1.0, |location| deployment.nodes[location.node].speed);
            let component = &mut deployment.topologies[executor.topology].components[executor.component];
            component.measured.resize(component.parallelism, Measured::default());
            component.measured[executor.index] = Measured {
                variant: location.map_or(0, |location| location.variant),
                in_per_s: optional_amount(body.in_per_s, "in_per_s")?,
                out_per_s: optional_amount(body.out_per_s, "out_per_s")?,
                service_ms: optional_amount(body.service_ms, "service_ms")?.map(|ms| ms * speed),
                cpu: optional_amount(body.cpu, "cpu")?,
                queue_fill: body.queue_fill.map(|fill| between(fill, 0.0..=1.0, "queue_fill")).transpose()?,
                backlog_tuples: optional_amount(body.backlog_tuples, "backlog_tuples")?,
            };
            Ok(())
        })
        .map(drop)
    }

    /// The flows of each topology.
    fn to_flows(&self, deployment: &Deployment, names: &Directory) -> Result<Vec<Vec<Flow>>, Refusal> {
        let mut flows = vec![Vec::new(); deployment.topologies.len()];
        let streams =
            deployment.topologies.iter().enumerate().flat_map(|(t, topology)| {
                topology.streams.iter().map(move |stream| ((t, stream.from, stream.to), None))
            });
        let mut is_by_pairs: BTreeMap<_, Option<bool>> = streams.collect();
        each(&self.flows, |body| {
            let t = names.topologies.find(&body.topology, "topology")?;
            let (from, to) = (names.components[t].find(&body.from, "from")?, names.components[t].find(&body.to, "to")?);
            let index =
                |c, given: Option<Count>, field| given.map(|e| executor_index(deployment, t, c, e, field)).transpose();
            let sender = index(from, body.from_executor, "from_executor")?;
            let executors = sender.zip(index(to, body.to_executor, "to_executor")?);
            let Some(is_by_pairs) = is_by_pairs.get_mut(&(t, from, to)) else {
                return Err(conflict("to", format!("no stream leads from `{}` to `{}`", body.from, body.to)));
            };
            if *is_by_pairs.get_or_insert(executors.is_some()) != executors.is_some() {
                return Err(conflict(
                    "from_executor",
                    "either all flows of a stream name both executors, or none does",
                ));
            }
            let tuples_per_s = optional_amount(body.tuples_per_s, "tuples_per_s")?;
            let bytes_per_s = optional_amount(body.bytes_per_s, "bytes_per_s")?;
            flows[t].extend(tuples_per_s.or(bytes_per_s).map(|_| Flow {
                from,
                to,
                executors,
                tuples_per_s,
                bytes_per_s,
            }));
            Ok(())
        })?;
        Ok(flows)
    }
}

impl RebalanceBody {
    pub fn to_rebalance(&self) -> Result<Rebalance, Refusal> {
        let cooldown = optional_amount(self.cooldown_seconds, "cooldown_seconds")?;
        let since_last = optional_amount(self.since_last_seconds, "since_last_seconds")?;
        Ok(Rebalance {
            max_moves: self.max_moves.map(|Count(max)| max as usize),
            max_restarts: self.max_restarts.map(|Count(max)| max as usize),
            min_gain: between(self.min_gain.unwrap_or(0.1), 0.0..=1.0, "min_gain")?,
            cooldown_left_seconds: cooldown.zip(since_last).map_or(0.0, |(all, gone)| (all - gone).max(0.0)),
        })
    }
}
