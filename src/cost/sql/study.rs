//! A query whose rows are estimated. They do not depend on the cluster, so it can be tried under other settings.

use super::Sink;
use super::checks::{Bounds, Inspector};

use super::history::{Prediction, SqlHistory};
use super::staged::{self, Elapsed, Resource, Term, Work};
use crate::cancel::Cancel;
use crate::cardinality::{Basis, Estimates};
use crate::cluster::Cluster;
use crate::cost::risk::{self, Collect, Payload, Risk, Transfer, Trial, python_shortage};
use crate::engine::spark::physical::{self, Execution, Joins};
use crate::finding::{Finding, FindingCode, Severity, Verdict};
use crate::logical::plan::Plan;
use crate::refusal::Refusal;
use crate::units::Seconds;

/// An interval of a factor of 50 either way says all that a wider one would.
const WIDEST_ROWS_SPREAD: f64 = 3.0;

pub struct Study<'a> {
    pub plan: &'a Plan,
    pub estimates: &'a Estimates,
    pub bounds: &'a Bounds,
    pub sink: Sink,
    /// The result, if the driver takes it.
    pub collected: Option<(Collect, Payload)>,
    pub fingerprint: u64,
    pub history: &'a SqlHistory,
    pub cancel: &'a Cancel,
}

/// How it would run on one cluster.
pub struct Run<'a> {
    pub execution: Execution<'a>,
    pub elapsed: Elapsed,
    pub prediction: Prediction,
}

impl<'a> Study<'a> {
    pub fn run(&self, joins: &'a Joins, cluster: &'a Cluster) -> Result<Run<'a>, Refusal> {
        let execution = physical::plan_execution(self.plan, self.estimates, joins, cluster, self.cancel)?;
        let elapsed = staged::elapsed(self.plan, self.estimates, &execution, self.sink, cluster, self.cancel)?;
        let spread = rows_spread(&execution, &elapsed, self.estimates);
        Ok(Run { prediction: self.history.predict(&elapsed.total, self.fingerprint, spread), execution, elapsed })
    }

    pub fn inspector(&self, run: &'a Run<'a>, joins: &'a Joins, cluster: &'a Cluster) -> Inspector<'a> {
        let by_step = |counts: fn(Term) -> bool| {
            let seconds =
                |work: &Work| work.seconds(|term| f64::from(counts(term)) * run.prediction.factors[term as usize]);
            run.elapsed.steps.iter().map(seconds).map(Seconds).collect()
        };
        Inspector {
            plan: self.plan,
            estimates: self.estimates,
            joins,
            bounds: self.bounds,
            execution: &run.execution,
            cluster,
            working: by_step(|term| term.resource() != Resource::Driver),
            starting: by_step(|term| term == Term::Wave),
            total: run.prediction.time.expected,
        }
    }

    /// What the checks find, with fixes that were tried, and then `notes`: what reading and counting had to assume.
    pub fn risks(&self, inspector: &Inspector, notes: Vec<Finding>) -> Result<Vec<Risk>, Refusal> {
        let retry = |cluster: &Cluster| {
            let joins = Joins::choose(self.plan, self.estimates, cluster);
            let run = self.run(&joins, cluster)?;
            Ok(self.trial(&self.inspector(&run, &joins, cluster)))
        };
        let mut risks = risk::resolve(self.trial(inspector), inspector.cluster, retry)?;

        let is_gap = |note: &Finding| note.code == FindingCode::MissingStatistics && note.severity == Severity::Warning;
        let decides =
            notes.iter().any(is_gap) && (inspector.hangs_on_a_guess() || self.may_overflow(inspector.cluster));
        if decides {
            risks.iter_mut().filter(|risk| risk.finding.verdict == Verdict::AtRisk).for_each(Risk::rest_on_a_guess);
        }
        let judged = |note: Finding| if is_gap(&note) && !decides { note.leading_to(Verdict::Fits) } else { note };
        risks.extend(notes.into_iter().map(judged).map(Risk::from));
        Ok(risks)
    }

    fn trial(&self, inspector: &Inspector) -> Trial {
        let mut risks = inspector.risks();
        if let Some((collect, payload)) = &self.collected {
            risks.extend(delivery(*collect, payload, inspector.cluster));
        }
        Trial { risks, seconds: Some(inspector.total) }
    }

    /// Whether a result of guessed size would be too large to collect, were the guess as wrong as it can be.
    fn may_overflow(&self, cluster: &Cluster) -> bool {
        let result = self.estimates.of(&self.plan.root);
        self.collected.is_some_and(|(collect, payload)| {
            let largest = payload.part(result.width * self.bounds.ceiling(&self.plan.root).min(f64::MAX.sqrt()));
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

/// The spread of the rows that each step works on, weighted by its share of the time. Their errors go together.
fn rows_spread(execution: &Execution<'_>, elapsed: &Elapsed, estimates: &Estimates) -> f64 {
    let weighted = execution.steps.iter().zip(&elapsed.steps).map(|(step, work)| {
        let source = execution.input_of(step, 0).unwrap_or(step);
        work.seconds(|term| f64::from(term.resource() != Resource::Driver)) * estimates.of(source.rows_of).spread
    });
    (weighted.sum::<f64>() / elapsed.total.default_seconds()).min(WIDEST_ROWS_SPREAD)
}
