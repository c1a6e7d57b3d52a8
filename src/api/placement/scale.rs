//! The request and the answer of `/v1/placements/scale`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::PlacementRequest;
use super::answer::PlacementAnswer;
use super::enums::{Goal, Obstacle};
use super::history::RunMetricsBody;
use super::migration::Migration;
use super::names::Directory;
use super::numbers::{between, optional_amount, optional_count, optional_positive};
use super::topology::max_executors;
use crate::api::check::inside;
use crate::api::json::Count;
use crate::storm::{Deployment, History, MIN_RUNS, Resizing, ScaleReport, Scaling};
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;

/// Flink's autoscaler has the same default.
const CATCH_UP_SECONDS: f64 = 1800.0;

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Scaling)]
pub struct ScaleBody {
    pub goal: Option<Goal>,
    /// The share of its time that a component's busiest executor should work. Default 0.7; with a `history`, 1.
    pub target_utilization: Option<f64>,
    /// Nothing changes while every component is this near to the target. Default 0.2 for a topology that runs.
    pub band: Option<f64>,
    /// The time in which a measured backlog is to be cleared. Default 1800.
    pub catch_up_seconds: Option<f64>,
    /// The most executors for each topology. No topology grows past an equal share of what the server's limits leave.
    pub max_executors: Option<Count>,
}

/// A placement of the topologies at their new sizes.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = ScaledPlacement)]
pub struct ScaleAnswer {
    /// One for each topology.
    pub sizing: Vec<Sizing>,
    /// The model of the first topology that has a history, or else of the first topology.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<SizingModel>,
    pub migration: Migration,
    #[serde(flatten)]
    pub placement: PlacementAnswer,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Sizing {
    pub topology: String,
    pub changed: bool,
    /// The executors of each component.
    pub parallelism: BTreeMap<String, usize>,
    pub workers: usize,
    pub queue_tuples: usize,
    /// The rate that the sizes are for: the spouts' rates, plus what clears the backlog in time.
    pub rate_per_s: f64,
    /// The rate at which the busiest executor would be fully busy. Null if no service time is known.
    #[schema(required)]
    pub capacity_per_s: Option<f64>,
    /// The utilisation of each component's busiest executor at the new sizes.
    pub utilization: BTreeMap<String, f64>,
    /// The component with the busiest executor at the old sizes.
    #[schema(required)]
    pub bottleneck: Option<String>,
    /// Set if more executors will not help or are not available. `reason` has the figures and the fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
    pub reason: String,
    pub model: SizingModel,
}

/// The model that chose the sizes.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SizingModel {
    /// `queueing` or `learned`.
    pub kind: &'static str,
    /// Those of the history's `features` that change a prediction.
    pub features_used: Vec<String>,
    /// The mean relative error of throughput (else of latency) on runs that were left out of the fit.
    #[schema(required)]
    pub holdout_error: Option<f64>,
    /// Why a history was not used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The chosen candidate's features.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub features: Option<BTreeMap<String, f64>>,
    /// The prediction for the chosen candidate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicted: Option<RunMetricsBody>,
}

impl PlacementRequest {
    pub fn to_scaling(&self, deployment: &Deployment, limits: Limits) -> Result<Scaling, Refusal> {
        let (names, body) = (Directory::of(deployment), self.scale.clone().unwrap_or_default());
        let target = body.target_utilization.map(|it| between(it, 0.01..=1.0, "target_utilization")).transpose();
        let declared = self.topologies.iter().enumerate().flat_map(|(t, topology)| {
            topology.components.iter().enumerate().filter_map(move |(c, it)| Some(((t, c), it.rate_per_s?)))
        });
        let catch_up = inside("scale", optional_positive(body.catch_up_seconds, "catch_up_seconds"))?;
        let asked = inside("scale", optional_count(body.max_executors, "max_executors"))?;
        let allowed = max_executors(&deployment.topologies, limits);
        Ok(Scaling {
            goal: body.goal.map(Into::into).unwrap_or_default(),
            target_utilization: inside("scale", target)?,
            band: inside("scale", optional_amount(body.band, "band"))?,
            catch_up_seconds: catch_up.unwrap_or(CATCH_UP_SECONDS),
            max_executors: allowed.map(|max| max.min(asked.unwrap_or(max))).collect(),
            rates: self.to_rates(deployment, &names)?,
            declared_rates: declared.collect(),
            history: self.to_histories(deployment, &names)?,
        })
    }
}

impl ScaleAnswer {
    pub fn new(scaling: &Scaling, report: ScaleReport) -> Self {
        let resizings = report.resizings.iter().zip(&scaling.history).enumerate();
        let sizing: Vec<Sizing> =
            resizings.map(|(t, (it, history))| Sizing::new(it, history, report.workers(t))).collect();
        let with_history = scaling.history.iter().position(|history| !history.trials.is_empty()).unwrap_or(0);
        Self {
            model: sizing.get(with_history).map(|it| it.model.clone()),
            sizing,
            migration: Migration::new(&report.deployment, &report.migration),
            placement: PlacementAnswer::new(&report.deployment, &report.current, report.placement),
        }
    }
}

impl Sizing {
    fn new(resizing: &Resizing, history: &History, workers: usize) -> Self {
        let Resizing { present, sized, is_changed, .. } = resizing;
        let (load, topology) = (&sized.load, &sized.load.topology);
        let components = || topology.components.iter().enumerate();
        Self {
            topology: topology.name.clone(),
            changed: *is_changed,
            parallelism: components().map(|(_, it)| (it.id.clone(), it.parallelism)).collect(),
            workers,
            queue_tuples: topology.queue_tuples,
            rate_per_s: load.rate(),
            capacity_per_s: resizing.capacity_per_s(),
            utilization: components().map(|(c, it)| (it.id.clone(), load.busiest(c))).collect(),
            bottleneck: present.bottleneck().map(|(c, _)| topology.components[c].id.clone()),
            obstacle: sized.obstacle.as_ref().map(|(obstacle, _)| (*obstacle).into()),
            reason: resizing.reason(),
            model: SizingModel::new(resizing, history),
        }
    }
}

impl SizingModel {
    fn new(resizing: &Resizing, history: &History) -> Self {
        let choice = resizing.sized.choice.as_ref();
        let note = match history.trials.len() {
            runs if choice.is_some() || runs == 0 => None,
            runs @ ..MIN_RUNS => Some(format!("too little history: {runs} runs, and learning needs {MIN_RUNS}")),
            _ => Some("no candidate can be run now, within the cluster, `max_executors` and the cooldown".to_owned()),
        };
        Self {
            kind: if choice.is_some() { "learned" } else { "queueing" },
            features_used: choice.map(|choice| choice.features_used.clone()).unwrap_or_default(),
            holdout_error: choice.and_then(|choice| choice.holdout_error),
            note,
            features: choice
                .map(|it| history.features.iter().cloned().zip(it.configuration.features.clone()).collect()),
            predicted: choice.map(|choice| choice.predicted.into()),
        }
    }
}
