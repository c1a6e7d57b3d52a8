//! New sizes for topologies: what is asked, and the answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::answer::{PlacementAnswer, Predicted};
use super::history::FiguresBody;
use super::names::Directory;
use super::numbers::{between, optional_amount, optional_count, optional_positive};
use super::topology::most_executors;
use super::{PlacementRequest, Route};
use crate::api::check::inside;
use crate::api::json::Count;
use crate::cancel::Cancel;
use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::stream::{
    self, Current, Deployment, Goal, Judge, LEAST_TRIALS, Load, Migration, Obstacle, Past, Resizing, Scaled, Scaling,
};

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
    /// For each topology. None grows past an equal share of what the server's limits leave.
    pub max_executors: Option<Count>,
}

/// A placement of the topologies at their new sizes.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = ScaledPlacement)]
pub struct ScaleAnswer {
    /// One for each topology.
    pub sizing: Vec<Sizing>,
    /// That of the first topology with a history, else of the first.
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
    /// By component.
    pub parallelism: BTreeMap<String, usize>,
    pub workers: usize,
    pub queue_tuples: usize,
    /// What the sizes are for: the spouts' rates, and what clears the backlog in time.
    pub rate_per_s: f64,
    /// The rate at which the first executor would be busy all the time. Null if nothing tells.
    #[schema(required)]
    pub capacity_per_s: Option<f64>,
    /// By component, of its busiest executor, at the new sizes.
    pub utilization: BTreeMap<String, f64>,
    /// The component with the busiest executor at the old sizes.
    #[schema(required)]
    pub bottleneck: Option<String>,
    /// Set where more executors will not help, or cannot be had. `reason` has the figures and the cure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
    pub reason: String,
    pub model: SizingModel,
}

/// What the sizes rest on.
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
    /// The chosen candidate's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub features: Option<BTreeMap<String, f64>>,
    /// For the chosen candidate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicted: Option<FiguresBody>,
}

impl PlacementRequest {
    pub fn scale(&self, limits: Limits, cancel: &Cancel) -> Result<ScaleAnswer, Refusal> {
        self.check_route(Route::Scale)?;
        let (deployment, current) = self.to_deployment(limits, cancel)?;
        let scaling = self.to_scaling(&deployment, limits)?;
        let scaled = stream::scale(&deployment, &current, &self.to_policy()?, &scaling, cancel)?;
        ScaleAnswer::new(&Judge::new(&deployment, cancel)?, &current, &scaling, scaled)
    }

    fn to_scaling(&self, deployment: &Deployment, limits: Limits) -> Result<Scaling, Refusal> {
        let (names, body) = (Directory::of(deployment), self.scale.clone().unwrap_or_default());
        let target = body.target_utilization.map(|it| between(it, 0.01..=1.0, "target_utilization")).transpose();
        let declared = self.topologies.iter().enumerate().flat_map(|(t, topology)| {
            topology.components.iter().enumerate().filter_map(move |(c, it)| Some(((t, c), it.rate_per_s?)))
        });
        let catch_up = inside("scale", optional_positive(body.catch_up_seconds, "catch_up_seconds"))?;
        let asked = inside("scale", optional_count(body.max_executors, "max_executors"))?;
        let allowed = most_executors(&deployment.topologies, limits);
        Ok(Scaling {
            goal: body.goal.unwrap_or_default(),
            target_utilization: inside("scale", target)?,
            band: inside("scale", optional_amount(body.band, "band"))?,
            catch_up_seconds: catch_up.unwrap_or(CATCH_UP_SECONDS),
            max_executors: allowed.map(|most| most.min(asked.unwrap_or(most))).collect(),
            rates: self.to_rates(deployment, &names)?,
            declared_rates: declared.collect(),
            past: self.to_past(deployment, &names)?,
        })
    }
}

impl ScaleAnswer {
    fn new(old: &Judge, running: &Current, scaling: &Scaling, scaled: Scaled) -> Result<Self, Refusal> {
        let Scaled { deployment, mut current, outcome, resizings, migration } = scaled;
        let next = outcome.assignment.clone();
        let sizing = resizings.iter().zip(&scaling.past).enumerate();
        let sizing: Vec<Sizing> = sizing.map(|(t, (it, past))| Sizing::new(it, past, next.workers(t).len())).collect();
        let mut placement = PlacementAnswer::new(&Judge::new(&deployment, old.cancel)?, &current, outcome)?;

        // The placer saw the old executors under their new numbers, which is not all of what ran.
        let before = || Predicted::new(old, &running.seats, &old.predict(&running.seats)?);
        placement.before = (!running.is_empty()).then(before).transpose()?;
        let changed: Vec<usize> = (0..sizing.len()).filter(|&t| sizing[t].changed).collect();
        changed.iter().for_each(|&t| current.seats.0[t].clone_from(&next.0[t]));
        let rebalanced: usize = changed.iter().map(|&t| running.seats.workers(t).len()).sum();
        placement.restarts = rebalanced + current.seats.restarts(&next);
        let mut reasons: Vec<String> = sizing.iter().map(|it| format!("`{}`: {}", it.topology, it.reason)).collect();
        reasons.extend((placement.changed && changed.is_empty()).then(|| placement.reason.clone()));
        (placement.reason, placement.changed) = (reasons.join(". "), placement.changed || !changed.is_empty());

        let with_history = scaling.past.iter().position(|past| !past.trials.is_empty()).unwrap_or(0);
        Ok(Self { model: sizing.get(with_history).map(|it| it.model.clone()), sizing, migration, placement })
    }
}

impl Sizing {
    fn new(resizing: &Resizing, past: &Past, workers_used: usize) -> Self {
        let Resizing { present, sized, is_changed, .. } = resizing;
        let (load, topology) = (&sized.load, &sized.load.topology);
        let components = || topology.components.iter().enumerate();
        let by_queueing = || load.bottleneck().map(|(_, busy)| load.rate() / busy);
        let is_placed_anew = *is_changed && workers_used > 0 && sized.choice.is_none();
        Self {
            topology: topology.name.clone(),
            changed: *is_changed,
            parallelism: components().map(|(_, it)| (it.id.clone(), it.parallelism)).collect(),
            workers: if is_placed_anew { workers_used } else { topology.workers },
            queue_tuples: topology.queue_tuples,
            rate_per_s: load.rate(),
            capacity_per_s: sized.choice.as_ref().map(|choice| choice.capacity_per_s).or_else(by_queueing),
            utilization: components().map(|(c, it)| (it.id.clone(), load.busiest(c))).collect(),
            bottleneck: present.bottleneck().map(|(c, _)| topology.components[c].id.clone()),
            obstacle: sized.obstacle.as_ref().map(|(obstacle, _)| *obstacle),
            reason: reason(resizing),
            model: SizingModel::new(resizing, past),
        }
    }
}

fn reason(Resizing { present, sized, is_changed, .. }: &Resizing) -> String {
    let busiest = |load: &Load| {
        load.bottleneck().map(|(c, busy)| format!("`{}` at {:.0}%", load.topology.components[c].id, busy * 100.0))
    };
    let (before, after) = (present.topology.executor_count(), sized.load.topology.executor_count());
    let summary = match (&sized.choice, busiest(present), busiest(&sized.load)) {
        (Some(_), ..) => format!("its history favours {after} executors; it has {before}"),
        (None, Some(was), Some(is)) if *is_changed => {
            format!("from {before} executors to {after}: the bottleneck was {was}, and the busiest is now {is}")
        }
        (None, Some(is), _) => format!("its sizes stay; the busiest is {is}"),
        (None, None, _) => "no component has both a load and a `service_ms` or measured `cpu` to size it by".to_owned(),
    };
    sized.obstacle.as_ref().map_or(summary.clone(), |(_, cause)| format!("{summary}; {cause}"))
}

impl SizingModel {
    fn new(resizing: &Resizing, past: &Past) -> Self {
        let choice = resizing.sized.choice.as_ref();
        let note = match past.trials.len() {
            runs if choice.is_some() || runs == 0 => None,
            runs @ ..LEAST_TRIALS => {
                Some(format!("too little history: {runs} runs, and learning needs {LEAST_TRIALS}"))
            }
            _ => Some("no candidate can be run now, within the cluster, `max_executors` and the cooldown".to_owned()),
        };
        Self {
            kind: if choice.is_some() { "learned" } else { "queueing" },
            features_used: choice.map(|choice| choice.features_used.clone()).unwrap_or_default(),
            holdout_error: choice.and_then(|choice| choice.holdout_error),
            note,
            features: choice.map(|it| past.features.iter().cloned().zip(it.configuration.features.clone()).collect()),
            predicted: choice.map(|choice| choice.predicted.into()),
        }
    }
}
