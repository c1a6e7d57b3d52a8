//! Holds the plan that Spark would run against the cluster's limits, and finds where its time is wasted.

mod bounds;
mod broadcasts;
mod executors;
mod files;
mod joins;
mod remedies;
mod skew;
mod stages;
mod wording;
mod workers;

pub use bounds::Bounds;

use crate::cardinality::Estimates;
use crate::cluster::Cluster;
use crate::engine::risk::{Need, Risk};
use crate::engine::spark::physical::{Joins, PhysicalNode, PhysicalPlan, Stage};
use crate::logical::plan::LogicalPlan;
use crate::units::{Bytes, Seconds};

/// Waste is worth a warning from so many seconds, if it is also this share of the query's time.
pub const NOTABLE_TIME: Seconds = Seconds(30.0);
const NOTABLE_SHARE: f64 = 0.2;

pub struct Inspector<'a> {
    pub plan: &'a LogicalPlan,
    pub estimates: &'a Estimates,
    pub joins: &'a Joins,
    pub bounds: &'a Bounds,
    pub execution: &'a PhysicalPlan<'a>,
    pub cluster: &'a Cluster,
    /// By step, its part of the query's time: in its tasks, and in starting them.
    pub working: Vec<Seconds>,
    pub starting: Vec<Seconds>,
    pub total: Seconds,
}

impl Inspector<'_> {
    pub fn risks(&self) -> Vec<Risk> {
        let mut risks = self.broadcasts();
        for stage in &self.execution.stages {
            let explosions: Vec<Risk> =
                self.execution.steps_of(stage).filter_map(|step| self.explosion(step)).collect();
            // Whatever else is slow in such a stage follows from the join.
            if explosions.is_empty() {
                risks.extend(self.uneven_work(stage));
            }
            risks.extend(explosions);
            for step in self.execution.steps_of(stage) {
                risks.extend(self.executor_shortage(step, stage));
                risks.extend(self.worker_shortage(step, stage));
                risks.extend(self.small_files(step));
            }
        }
        risks.extend(self.too_many_results());
        risks
    }

    fn is_notable(&self, waste: Seconds) -> bool {
        waste >= NOTABLE_TIME.max(self.total * NOTABLE_SHARE)
    }

    fn time_in_tasks(&self, stage: &Stage) -> Seconds {
        stage.steps.iter().map(|step| self.working[*step]).sum()
    }

    /// `bytes` that grow with the rows of a step, and are known to within `doubt` for given rows.
    fn need(&self, step: &PhysicalNode, bytes: Bytes, doubt: f64) -> Need {
        Need::around(bytes, doubt).widened(self.bounds.doubt(step.rows_of))
    }
}
