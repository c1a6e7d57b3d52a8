//! Costs a query under one set of Spark's settings after another, to find the fixes that work.

use super::checks::Inspector;
use super::staged::{self, Elapsed, Resource, Term, Work};
use super::{AnalyzedQuery, Prediction, SqlCalibration};
use crate::cancel::Cancel;
use crate::cardinality::{Basis, Estimates};
use crate::cluster::Cluster;
use crate::engine::risk::{self, Collect, Payload, Risk, Transfer, Trial, python_shortage};
use crate::engine::spark::physical::{self, Joins, PhysicalPlan};
use crate::finding::{Finding, FindingCode, Severity, Verdict};
use crate::logical::plan::LogicalPlan;
use crate::refusal::Refusal;
use crate::units::Seconds;

/// An interval of a factor of 50 either way says all that a wider one would.
const MAX_ROWS_SIGMA: f64 = 3.0;

pub struct WhatIf<'a> {
    pub query: &'a AnalyzedQuery,
    /// The query's plan, with the file counts of this cluster.
    pub plan: &'a LogicalPlan,
    pub calibration: &'a dyn SqlCalibration,
    pub cancel: &'a Cancel,
}

/// The physical plan on one cluster, its work and its time.
pub struct StagedCost<'a> {
    pub execution: PhysicalPlan<'a>,
    pub elapsed: Elapsed,
    pub prediction: Prediction,
}

impl<'a> WhatIf<'a> {
    pub fn staged_cost(&self, joins: &'a Joins, cluster: &'a Cluster) -> Result<StagedCost<'a>, Refusal> {
        let estimates = &*self.query.estimates;
        let execution = physical::plan_execution(self.plan, estimates, joins, cluster, self.cancel)?;
        let elapsed = staged::elapsed(self.plan, estimates, &execution, self.query.sink, cluster, self.cancel)?;
        let sigma = rows_sigma(&execution, &elapsed, estimates);
        let prediction = self.calibration.predict(&elapsed.total, self.query.key, sigma);
        Ok(StagedCost { execution, elapsed, prediction })
    }

    fn inspector(&self, staged: &'a StagedCost<'a>, joins: &'a Joins, cluster: &'a Cluster) -> Inspector<'a> {
        let by_step = |counts: fn(Term) -> bool| {
            let seconds =
                |work: &Work| work.seconds(|term| f64::from(counts(term)) * staged.prediction.factors[term as usize]);
            staged.elapsed.steps.iter().map(seconds).map(Seconds).collect()
        };
        Inspector {
            plan: self.plan,
            estimates: &self.query.estimates,
            joins,
            bounds: &self.query.bounds,
            execution: &staged.execution,
            cluster,
            working: by_step(|term| term.resource() != Resource::Driver),
            starting: by_step(|term| term == Term::Wave),
            total: staged.prediction.time.expected,
        }
    }

    /// What the checks find, with fixes that were tried, and then what the analysis had to assume.
    pub fn risks(&self, staged: &'a StagedCost, joins: &'a Joins, cluster: &'a Cluster) -> Result<Vec<Risk>, Refusal> {
        let (inspector, notes) = (&self.inspector(staged, joins, cluster), &self.query.notes);
        let retry = |cluster: &Cluster| {
            let joins = Joins::choose(self.plan, &self.query.estimates, cluster);
            let staged = self.staged_cost(&joins, cluster)?;
            Ok(self.trial(&self.inspector(&staged, &joins, cluster)))
        };
        let mut risks = risk::resolve(self.trial(inspector), inspector.cluster, retry)?;

        let is_gap = |note: &Finding| note.code == FindingCode::MissingStatistics && note.severity == Severity::Warning;
        let decides =
            notes.iter().any(is_gap) && (inspector.hangs_on_a_guess() || self.may_overflow(inspector.cluster));
        if decides {
            risks.iter_mut().filter(|risk| risk.finding.verdict == Verdict::AtRisk).for_each(Risk::rest_on_a_guess);
        }
        let judged = |note: Finding| if is_gap(&note) && !decides { note.leading_to(Verdict::Fits) } else { note };
        risks.extend(notes.iter().cloned().map(judged).map(Risk::from));
        Ok(risks)
    }

    fn trial(&self, inspector: &Inspector) -> Trial {
        let mut risks = inspector.risks();
        if let Some((collect, payload)) = &self.query.collected {
            risks.extend(delivery(*collect, payload, inspector.cluster));
        }
        Trial { risks, seconds: Some(inspector.total) }
    }

    /// Whether a result of guessed size would be too large to collect, were the guess as wrong as it can be.
    fn may_overflow(&self, cluster: &Cluster) -> bool {
        let result = self.query.estimates.of(&self.plan.root);
        self.query.collected.is_some_and(|(collect, payload)| {
            let largest = payload.part(result.width * self.query.bounds.ceiling(&self.plan.root).min(f64::MAX.sqrt()));
            result.basis == Basis::Guess && delivery(collect, &largest, cluster).next().is_some()
        })
    }
}

fn delivery(collect: Collect, payload: &Payload, cluster: &Cluster) -> impl Iterator<Item = Risk> + use<> {
    let transfer = Transfer::of(collect, cluster);
    let what = match transfer {
        Transfer::Rows => "the result as a list of rows",
        Transfer::PandasFromRows => "the result as a pandas frame, which without Arrow is first a list of rows",
        Transfer::PandasFromArrow => "the result as a pandas frame",
    };
    let by_arrow = (transfer == Transfer::PandasFromRows)
        .then(|| ("spark.sql.execution.arrow.pyspark.enabled", "true".to_owned()));
    let in_python = python_shortage(payload.in_python(transfer), what, cluster).map(|risk| risk.first_set(by_arrow));
    payload.on_driver(transfer, "the result", cluster).into_iter().chain(in_python)
}

/// The sigma of the rows that each operator works on, weighted by its share of the time. Their errors are correlated.
fn rows_sigma(execution: &PhysicalPlan<'_>, elapsed: &Elapsed, estimates: &Estimates) -> f64 {
    let weighted = execution.steps.iter().zip(&elapsed.steps).map(|(step, work)| {
        let source = execution.input_of(step, 0).unwrap_or(step);
        work.seconds(|term| f64::from(term.resource() != Resource::Driver)) * estimates.of(source.rows_of).sigma
    });
    (weighted.sum::<f64>() / elapsed.total.default_seconds()).min(MAX_ROWS_SIGMA)
}
