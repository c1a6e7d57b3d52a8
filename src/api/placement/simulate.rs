//! What happens to a placement through time.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::names::Directory;
use super::numbers::{amount, at_most, between, optional_amount};
use super::{PlacementRequest, Route};
use crate::api::check::{conflict, each, inside, missing};
use crate::cancel::Cancel;
use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::stream::{self, Deployment, Outage, RateChange, Scenario, Simulated};

const DEFAULT_SECONDS: f64 = 60.0;
const MOST_EVENTS: usize = 2_000;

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

/// A node's executors stand still until it has recovered.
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
    pub topologies: Vec<Simulated>,
}

impl PlacementRequest {
    pub fn simulate(&self, limits: Limits, cancel: &Cancel) -> Result<SimulationAnswer, Refusal> {
        self.check_route(Route::Simulate)?;
        let (deployment, current) = self.to_deployment(limits, cancel)?;
        if let Some(executor) = (0..deployment.topologies.len()).find_map(|t| current.seats.unseated(t).next()) {
            let topology = &deployment.topologies[executor.topology];
            let message = format!(
                "executor {} of `{}` in `{}` is on no known node; give the `assignments` of a placement as `current`",
                executor.index, topology.components[executor.component].id, topology.name
            );
            return Err(missing("current", message));
        }
        let scenario = self.to_scenario(&deployment)?;
        Ok(SimulationAnswer { topologies: stream::simulate(&deployment, &current.seats, &scenario, cancel)? })
    }

    fn to_scenario(&self, deployment: &Deployment) -> Result<Scenario, Refusal> {
        let (names, failures) = (Directory::of(deployment), self.failures.as_deref().unwrap_or_default());
        let outage = |body: &FailureBody| {
            let (node, from_seconds) = (names.nodes.find(&body.node, "node")?, amount(body.at_seconds, "at_seconds")?);
            let recovery = optional_amount(body.recovery_seconds, "recovery_seconds")?;
            let until_seconds = from_seconds + recovery.unwrap_or(deployment.nodes[node].recovery_seconds);
            Ok(Outage { node, from_seconds, until_seconds })
        };
        inside("failures", at_most(failures.len(), MOST_EVENTS, "failures"))?;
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

    /// By time.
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
        inside("rates", at_most(bodies.len(), MOST_EVENTS, "rates"))?;
        let mut changes = inside("rates", each(bodies, change))?;
        changes.sort_by(|a, b| a.at_seconds.total_cmp(&b.at_seconds));
        Ok(changes)
    }
}
