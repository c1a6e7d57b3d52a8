//! What a cluster has learned from its observed queries: a factor for each cost term, then a residual, then each
//! query's own level. A run whose work was guessed sets only the level of its own query.

use std::collections::BTreeMap;

use super::rolling::{Learner, RollingFit, RunError};
use super::sql_record::{Counted, SqlRecord};
use crate::engine::spark::{Evidence, EvidenceSource, Prediction, QueryKey, Resource, SqlCalibration, Term, Work};
use crate::learn::{self, Accuracy, Calibration, Prior, Residual, Timing};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;
use crate::types::units::Seconds;

const PRIOR: Prior = Prior { common: 0.7, each: 0.3, noise: 0.18 };

/// The sigma of the error on a cluster of which nothing has been observed.
const DEFAULT_SIGMA: f64 = 0.45;
/// A further sigma for the machines' speed, until runs of several queries have told it.
const MACHINE_SIGMA: f64 = 0.35;
/// Records without a `cpu_factor` did not count these terms, so what is learned from them already includes that time.
const LATER_TERMS: [Term; 6] = [
    Term::ListedPartition,
    Term::RemoteStage,
    Term::LocalityWait,
    Term::FetchedBlock,
    Term::ObjectRequest,
    Term::Straggler,
];
/// The sigma for a time that is all disk, network or unknown functions, whose defaults are the least certain.
const UNTRIED_SIGMA: f64 = 0.6;
/// How many of a query's latest runs correct its rows.
const RECENT_COUNTS: usize = 5;

#[derive(Default)]
pub struct SqlFeedback {
    fit: RollingFit<SqlLearner>,
    /// How many of the runs calibrate the cluster.
    calibrating_runs: usize,
    /// By [`job`]. Runs that were stored without their operators count for every query with their fingerprint.
    queries: BTreeMap<u64, OwnRuns>,
}

struct SqlLearner;

/// What holds for every query on the cluster.
struct ClusterModel {
    calibration: Calibration,
    residual: Residual,
    sigma: f64,
    /// For each term, about how many runs it has had a large part in.
    exposure: Vec<f64>,
    /// Set if it was fitted to a record without a `cpu_factor`. All runs are then counted as that one was.
    has_early_records: bool,
}

/// The runs of one query, oldest first.
#[derive(Clone, Default)]
struct OwnRuns {
    /// Against the cluster's model, at the cluster's present speed.
    errors: Vec<f64>,
    rows: Vec<Counted>,
    widths: Vec<Counted>,
}

impl SqlFeedback {
    /// With further runs, oldest first.
    pub fn extended(&self, newer: Vec<SqlRecord>, cancel: &Cancel) -> Result<Self, Refusal> {
        let fit = self.fit.extended(newer, &SqlLearner, cancel)?;
        let mut queries = BTreeMap::<u64, OwnRuns>::new();
        for (record, error) in fit.errors() {
            if !queries.contains_key(&error.job) {
                queries.insert(error.job, own_runs(&queries, record.query()).cloned().unwrap_or_default());
            }
            let own = queries.entry(error.job).or_default();
            own.errors.push(error.fitted);
            own.rows.extend(record.rows);
            own.widths.extend(record.width);
        }
        let calibrating_runs = fit.records().filter(|record| !record.is_guess).count();
        Ok(Self { fit, calibrating_runs, queries })
    }

    /// On runs that the model had not seen.
    pub fn accuracy(&self) -> Accuracy {
        self.fit.accuracy(self.fit.model().sigma)
    }
}

impl SqlCalibration for SqlFeedback {
    fn predict(&self, work: &Work, query: QueryKey, rows_sigma: f64, cpu_factor: Option<f64>) -> Prediction {
        let model = self.fit.model();
        let cpu_factor = cpu_factor.filter(|_| !model.has_early_records);
        let terms = under_assumptions(work.seconds_by_term(), cpu_factor);
        let mut sigma = model.sigma.hypot(rows_sigma).hypot(model.untried_sigma(&terms));
        let mut correction = model.residual.factor(&features(&terms));
        let runs = self.calibrating_runs;
        let source = if runs == 0 { EvidenceSource::Defaults } else { EvidenceSource::Cluster };
        let mut evidence = Evidence { source, runs };

        if let Some(level) = own_runs(&self.queries, query).and_then(|own| learn::own_level(&own.errors, sigma)) {
            correction *= level.shift.exp();
            sigma = level.sigma;
            evidence = Evidence { source: EvidenceSource::OwnRuns, runs: level.runs };
        }
        Prediction {
            time: learn::interval(Seconds(model.calibration.seconds(&terms) * correction), sigma),
            evidence,
            factors: under_assumptions(
                (0..terms.len()).map(|term| model.calibration.factor(term) * correction).collect(),
                cpu_factor,
            ),
        }
    }

    /// A firm estimate errs differently for each parameter, so only runs with the same estimate correct it.
    fn size_factors(&self, query: QueryKey, rows: f64, is_firm: bool) -> (f64, f64) {
        let Some(own) = own_runs(&self.queries, query) else { return (1.0, 1.0) };
        let comparable = own.rows.iter().filter(|counted| !is_firm || counted.estimated == rows);
        (median_ratio(comparable), median_ratio(own.widths.iter()))
    }
}

impl Learner for SqlLearner {
    type Record = SqlRecord;
    type Model = ClusterModel;

    fn fit(&self, records: &[&SqlRecord], cancel: &Cancel) -> Result<(ClusterModel, Vec<RunError>), Refusal> {
        let has_early_records = records.iter().any(|record| record.cpu_factor.is_none());
        let runs: Vec<Timing> =
            records.iter().filter(|record| !record.is_guess).map(|record| timing(record, has_early_records)).collect();
        let trust = learn::trust(runs.iter().map(|run| run.job));
        let prior = PRIOR.tempered(trust);
        let calibration = Calibration::fit(&runs, prior, cancel)?;
        let features: Vec<Vec<f64>> = runs.iter().map(|run| features(&run.terms)).collect();
        let residual = Residual::fit(&features, calibration.held_out(), cancel)?;
        let mut exposure = vec![0.0; Term::ALL.len()];
        for (run, miss) in runs.iter().zip(calibration.held_out()) {
            exposure.iter_mut().zip(shares(&run.terms)).for_each(|(sum, share)| *sum += share * share * miss.weight);
        }
        let sigma = learn::sigma(residual.held_out(), DEFAULT_SIGMA).hypot(machine_sigma(trust));
        let model = ClusterModel { calibration, residual, sigma, exposure, has_early_records };

        let mut fitted = runs.iter().enumerate().map(|(index, run)| RunError {
            job: run.job,
            fitted: model.calibration.fitted_errors()[index] - model.residual.factor(&features[index]).ln(),
            held_out: model.residual.held_out()[index].error,
            calibrates: true,
        });
        let error = |record: &&SqlRecord| {
            let in_fit = if record.is_guess { None } else { fitted.next() };
            in_fit.unwrap_or_else(|| self.error(&model, record))
        };
        let errors = records.iter().map(error).collect();
        Ok((model, errors))
    }

    fn error(&self, model: &ClusterModel, record: &SqlRecord) -> RunError {
        let run = timing(record, model.has_early_records);
        let error = model.calibration.error(&run) - model.residual.factor(&features(&run.terms)).ln();
        RunError { job: run.job, fitted: error, held_out: error, calibrates: !record.is_guess }
    }

    fn seconds(record: &SqlRecord) -> Seconds {
        record.seconds
    }
}

fn job(query: QueryKey) -> u64 {
    let digest = query.fingerprint ^ query.operators.unwrap_or(0);
    if query.has_unknown_operator { !digest } else { digest }
}

fn own_runs(queries: &BTreeMap<u64, OwnRuns>, query: QueryKey) -> Option<&OwnRuns> {
    queries.get(&job(query)).or_else(|| queries.get(&job(QueryKey { operators: None, ..query })))
}

/// Applies what is assumed of a cluster before any run to a figure for each term. `None` counts as early records did.
fn under_assumptions(mut by_term: Vec<f64>, cpu_factor: Option<f64>) -> Vec<f64> {
    for (figure, term) in by_term.iter_mut().zip(Term::ALL) {
        *figure *= match cpu_factor {
            Some(factor) if term.resource() == Resource::Cpu => factor,
            None if LATER_TERMS.contains(term) => 0.0,
            _ => 1.0,
        };
    }
    by_term
}

/// Falls to 0 as the runs come to be trusted.
fn machine_sigma(trust: f64) -> f64 {
    MACHINE_SIGMA * (1.0 - trust) / (1.0 - learn::trust([]))
}

fn timing(record: &SqlRecord, as_early_record: bool) -> Timing {
    let terms = under_assumptions(record.seconds_by_term(), record.cpu_factor.filter(|_| !as_early_record));
    Timing { terms, seconds: record.seconds.0, job: job(record.query()) }
}

impl Default for ClusterModel {
    fn default() -> Self {
        let (calibration, residual) = Default::default();
        let sigma = DEFAULT_SIGMA.hypot(machine_sigma(learn::trust([])));
        Self { calibration, residual, sigma, exposure: vec![0.0; Term::ALL.len()], has_early_records: false }
    }
}

impl ClusterModel {
    /// Errors measured on other queries say little about a term that had little part in any of them.
    fn untried_sigma(&self, terms: &[f64]) -> f64 {
        let is_uncertain =
            |term: Term| matches!(term.resource(), Resource::Disk | Resource::Network) || term == Term::UnknownCall;
        let variance = |((term, share), exposure): ((&Term, f64), &f64)| {
            let prior = if is_uncertain(*term) { UNTRIED_SIGMA } else { PRIOR.each };
            share * share / (prior.powi(-2) + exposure * PRIOR.noise.powi(-2))
        };
        Term::ALL.iter().zip(shares(terms)).zip(&self.exposure).map(variance).sum::<f64>().sqrt()
    }
}

/// For the trees: how long the query is, and what it spends its time on.
fn features(terms: &[f64]) -> Vec<f64> {
    let by_resource = |resource| {
        let of_resource = Term::ALL.iter().zip(shares(terms)).filter(|(term, _)| term.resource() == resource);
        of_resource.map(|(_, share)| share).sum()
    };
    let share_of =
        |some: &[Term]| some.iter().map(|term| terms[*term as usize]).sum::<f64>() / terms.iter().sum::<f64>();
    let kinds: [&[Term]; 5] = [
        &[Term::DecodedByte, Term::DecodedValue, Term::DecodedText, Term::ParsedByte],
        &[Term::GroupKey, Term::GroupTextKey, Term::GroupMiss, Term::GroupMade],
        &[Term::ShuffledRow, Term::ShuffledByte, Term::ShuffleBlock],
        &[Term::BroadcastRow, Term::Probe, Term::WideProbe, Term::ProbeMiss, Term::JoinedRow],
        &[Term::SortedRow, Term::SortMiss, Term::Comparison, Term::TieBreak],
    ];
    let resources = [Resource::Driver, Resource::Disk, Resource::Network].map(by_resource);
    [terms.iter().sum()].into_iter().chain(resources).chain(kinds.map(share_of)).collect()
}

fn shares(terms: &[f64]) -> impl Iterator<Item = f64> {
    let total = terms.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    terms.iter().map(move |seconds| seconds / total)
}

/// The median of actual over estimated in the latest runs. Of two in the middle, it takes the one nearer to 1.
fn median_ratio<'a>(counts: impl DoubleEndedIterator<Item = &'a Counted>) -> f64 {
    let ratio = |counted: &Counted| counted.actual.max(1.0) / counted.estimated.max(1.0);
    let mut ratios: Vec<f64> = counts.rev().take(RECENT_COUNTS).map(ratio).collect();
    ratios.sort_by(f64::total_cmp);
    match ratios.len() {
        0 => 1.0,
        count => 1f64.max(ratios[(count - 1) / 2]).min(ratios[count / 2]),
    }
}
