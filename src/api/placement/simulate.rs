//! The request and the answer of `/v1/placements/simulate`.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::PlacementRequest;
use super::names::Directory;
use super::numbers::{amount, at_most, between, optional_amount};
use crate::api::check::{conflict, each, inside, missing};
use crate::storm::{Current, Deployment, Interval, Latency, Outage, RateChange, Scenario, Simulated};
use crate::types::refusal::Refusal;

const DEFAULT_SECONDS: f64 = 60.0;
const MAX_EVENTS: usize = 2_000;

/// A spout's rate, from some time on.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = SpoutRate)]
pub struct RateBody {
    pub topology: String,
    pub component: String,
    /// Default 0.
    pub at_seconds: Option<f64>,
    pub rate_per_s: f64,
}

/// A node fails. Its executors do no work until it has recovered.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NodeFailure)]
pub struct FailureBody {
    pub node: String,
    pub at_seconds: f64,
    /// Default: the node's.
    pub recovery_seconds: Option<f64>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Simulation)]
pub struct SimulationAnswer {
    pub topologies: Vec<SimulatedTopology>,
}

/// How one topology performed.
#[derive(Debug, Serialize, ToSchema)]
pub struct SimulatedTopology {
    pub name: String,
    /// The mean rate at which spout tuples were fully processed.
    pub throughput_per_s: f64,
    /// The time from a spout to the end of the slowest path, without the wait in the source.
    pub latency_ms: SimulatedLatency,
    /// The spout tuples that, at the end, still wait in the source or are on their way.
    pub backlog_tuples: f64,
    /// The component whose executor was busiest at any time. Null if no service time is known.
    #[schema(required)]
    pub bottleneck: Option<String>,
    /// The node whose CPU or bandwidth held the topology back, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bottleneck_node: Option<String>,
    pub timeline: Vec<SimulatedInterval>,
}

/// The latency over all emitted tuples. All figures are 0 if there were none.
#[derive(Debug, Serialize, ToSchema)]
pub struct SimulatedLatency {
    pub mean: f64,
    pub p50: f64,
    pub p99: f64,
}

/// A sixtieth of the simulated time.
#[derive(Debug, Serialize, ToSchema)]
pub struct SimulatedInterval {
    /// The time at which the interval ends.
    pub at_seconds: f64,
    pub offered_per_s: f64,
    pub throughput_per_s: f64,
    /// The mean latency. Null if the spouts emitted nothing.
    #[schema(required)]
    pub latency_ms: Option<f64>,
    pub backlog_tuples: f64,
    /// The share of the interval in which the spouts were held back.
    pub back_pressure: f64,
}

impl SimulationAnswer {
    pub fn new(deployment: &Deployment, results: Vec<Simulated>) -> Self {
        let topologies = deployment.topologies.iter().zip(results).map(|(topology, result)| {
            let Latency { mean, p50, p99 } = result.latency_ms;
            SimulatedTopology {
                name: topology.name.clone(),
                throughput_per_s: result.throughput_per_s,
                latency_ms: SimulatedLatency { mean, p50, p99 },
                backlog_tuples: result.backlog_tuples,
                bottleneck: result.bottleneck.map(|c| topology.components[c].id.clone()),
                bottleneck_node: result.bottleneck_node.map(|node| deployment.nodes[node].id.clone()),
                timeline: result.timeline.into_iter().map(Into::into).collect(),
            }
        });
        Self { topologies: topologies.collect() }
    }
}

impl From<Interval> for SimulatedInterval {
    fn from(interval: Interval) -> Self {
        let Interval { at_seconds, offered_per_s, throughput_per_s, latency_ms, backlog_tuples, back_pressure } =
            interval;
        Self { at_seconds, offered_per_s, throughput_per_s, latency_ms, backlog_tuples, back_pressure }
    }
}

impl PlacementRequest {
    /// A simulation needs every executor to be assigned in `current`.
    pub fn to_scenario(&self, deployment: &Deployment, current: &Current) -> Result<Scenario, Refusal> {
        if let Some(executor) = (0..deployment.topologies.len()).find_map(|t| current.assignment.unassigned(t).next()) {
            let topology = &deployment.topologies[executor.topology];
            let message = format!(
                "executor {} of `{}` in `{}` is on no known node; give the `assignments` of a placement as `current`",
                executor.index, topology.components[executor.component].id, topology.name
            );
            return Err(missing("current", message));
        }
        let (names, failures) = (Directory::of(deployment), self.failures.as_deref().unwrap_or_default());
        let outage = |body: &FailureBody| {
            let (node, from_seconds) = (names.nodes.find(&body.node, "node")?, amount(body.at_seconds, "at_seconds")?);
            let recovery = optional_amount(body.recovery_seconds, "recovery_seconds")?;
            let until_seconds = from_seconds + recovery.unwrap_or(deployment.nodes[node].recovery_seconds);
            Ok(Outage { node, from_seconds, until_seconds })
        };
        inside("failures", at_most(failures.len(), MAX_EVENTS, "failures"))?;
        Ok(Scenario {
            duration_seconds: between(
                self.duration_seconds.unwrap_or(DEFAULT_SECONDS),
                1e-3..=1e8,
                "duration_seconds",
            )?,
            rates: self.to_rates(deployment, &names)?,
            outages: inside("failures", each(failures, outage))?,
        })
    }

    /// The changes of the spouts' rates, in time order.
    pub(super) fn to_rates(&self, deployment: &Deployment, names: &Directory) -> Result<Vec<RateChange>, Refusal> {
        let change = |body: &RateBody| {
            let topology = names.topologies.find(&body.topology, "topology")?;
            let spout = names.components[topology].find(&body.component, "component")?;
            if !deployment.topologies[topology].components[spout].is_spout() {
                return Err(conflict(
                    "component",
                    format!("`{}` is a bolt, and only a spout has a rate", body.component),
                ));
            }
            let at_seconds = amount(body.at_seconds.unwrap_or(0.0), "at_seconds")?;
            Ok(RateChange { topology, spout, at_seconds, rate_per_s: amount(body.rate_per_s, "rate_per_s")? })
        };
        let bodies = self.rates.as_deref().unwrap_or_default();
        inside("rates", at_most(bodies.len(), MAX_EVENTS, "rates"))?;
        let mut changes = inside("rates", each(bodies, change))?;
        changes.sort_by(|a, b| a.at_seconds.total_cmp(&b.at_seconds));
        Ok(changes)
    }
}
