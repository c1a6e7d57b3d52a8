//! The result of sizing, with the judge's figures and an explanation.

use super::load::Load;
use super::migration::Migration;
use super::{Resizing, Scaled};
use crate::storm::deployment::Deployment;
use crate::storm::judge::Judge;
use crate::storm::policy::Current;
use crate::storm::report::{Forecast, Report};
use crate::types::refusal::Refusal;

pub struct ScaleReport {
    /// The deployment with the new sizes.
    pub deployment: Deployment,
    /// The running assignment, under the executors' new indexes.
    pub current: Current,
    pub placement: Report,
    /// One entry for each topology.
    pub resizings: Vec<Resizing>,
    pub migration: Migration,
}

impl ScaleReport {
    /// `old` and `running` are the deployment and the assignment before the sizing.
    pub fn new(old: &Judge, running: &Current, scaled: Scaled) -> Result<Self, Refusal> {
        let Scaled { deployment, current, outcome, resizings, migration } = scaled;
        let mut placement = Report::new(&Judge::new(&deployment, old.cancel)?, &current, outcome)?;
        // `current` lacks the executors that the sizing has removed, so it cannot stand for what ran before.
        placement.before = Forecast::of_current(old, running)?;

        // Storm restarts every worker of a resized topology. Of the others, only those that change restart.
        let resized: Vec<usize> = (0..resizings.len()).filter(|&t| resizings[t].is_changed).collect();
        let (next, mut others) = (&placement.outcome.assignment, current.assignment.clone());
        resized.iter().for_each(|&t| others.0[t].clone_from(&next.0[t]));
        let of_resized: usize = resized.iter().map(|&t| running.assignment.workers(t).len()).sum();
        placement.restarts = of_resized + others.restarts(next);

        let topologies = deployment.topologies.iter().zip(&resizings);
        let mut reasons =
            Vec::from_iter(topologies.map(|(topology, it)| format!("`{}`: {}", topology.name, it.reason())));
        reasons.extend((placement.is_changed && resized.is_empty()).then(|| placement.outcome.reason.clone()));
        placement.outcome.reason = reasons.join(". ");
        placement.is_changed |= !resized.is_empty();
        Ok(Self { deployment, current, placement, resizings, migration })
    }

    /// The workers to configure for a topology: those that the placement uses, unless a past run suggested the number.
    pub fn workers(&self, t: usize) -> usize {
        let (Resizing { sized, is_changed, .. }, used) =
            (&self.resizings[t], self.placement.outcome.assignment.workers(t).len());
        if *is_changed && used > 0 && sized.choice.is_none() { used } else { sized.load.topology.workers }
    }
}

impl Resizing {
    /// The rate at which the busiest executor would be fully busy at the new sizes.
    pub fn capacity_per_s(&self) -> Option<f64> {
        let by_queueing = || self.sized.load.bottleneck().map(|(_, busy)| self.sized.load.rate() / busy);
        self.sized.choice.as_ref().map(|choice| choice.capacity_per_s).or_else(by_queueing)
    }

    pub fn reason(&self) -> String {
        let Self { present, sized, is_changed, .. } = self;
        let busiest = |load: &Load| {
            load.bottleneck().map(|(c, busy)| format!("`{}` at {:.0}%", load.topology.components[c].id, busy * 100.0))
        };
        let (before, after) = (present.topology.executor_count(), sized.load.topology.executor_count());
        let summary = match (&sized.choice, busiest(present), busiest(&sized.load)) {
            (Some(_), ..) => format!("its history suggests {after} executors; it has {before}"),
            (None, Some(was), Some(is)) if *is_changed => {
                format!("from {before} executors to {after}: the bottleneck was {was}, and the busiest is now {is}")
            }
            (None, Some(is), _) => format!("its sizes do not change; the busiest is {is}"),
            (None, None, _) => {
                "no component has both a load and a `service_ms` or measured `cpu` to size it by".to_owned()
            }
        };
        sized.obstacle.as_ref().map_or(summary.clone(), |(_, cause)| format!("{summary}; {cause}"))
    }
}
