//! What a cluster's observed queries have taught: the costs of terms, then a residual, then each query's own level.

use std::collections::BTreeMap;

use super::record::{Counted, SqlRecord};
use super::staged::{Resource, Term, Work};
use super::{Evidence, EvidenceSource};
use crate::cancel::Cancel;
use crate::learn::{self, Accuracy, Calibration, Prior, REMEMBERED, Residual, Run};
use crate::refusal::Refusal;
use crate::units::{Seconds, TimeRange};

const PRIOR: Prior = Prior { common: 0.7, each: 0.3, noise: 0.18 };

/// Of the error on a cluster of which nothing has been observed.
const DEFAULT_SPREAD: f64 = 0.45;
/// The same for a time that is all disk, network or unknown functions, whose defaults are the least certain.
const UNTRIED_SPREAD: f64 = 0.6;
/// The runs from which a query's rows are corrected.
const RECENT_COUNTS: usize = 5;

#[derive(Clone, Debug)]
pub struct SqlHistory {
    calibration: Calibration,
    residual: Residual,
    spread: f64,
    /// For each term, about how many runs it has had a large part in.
    exposure: Vec<f64>,
    queries: BTreeMap<u64, OwnRuns>,
    accuracy: Accuracy,
}

/// Of one query, oldest first.
#[derive(Clone, Debug, Default)]
struct OwnRuns {
    /// Against the cluster's model, at the cluster's present speed.
    errors: Vec<f64>,
    rows: Vec<Counted>,
    widths: Vec<Counted>,
}

pub(super) struct Prediction {
    pub time: TimeRange,
    pub evidence: Evidence,
    /// By term, on its default cost. With them the work adds up to the expected time.
    pub factors: Vec<f64>,
}

impl Default for SqlHistory {
    fn default() -> Self {
        let (calibration, residual, queries, accuracy) = Default::default();
        Self { calibration, residual, spread: DEFAULT_SPREAD, exposure: vec![0.0; Term::ALL.len()], queries, accuracy }
    }
}

impl SqlHistory {
    /// From records in the order of their arrival, of which only the newest [`REMEMBERED`] count.
    pub fn fit<'a>(records: impl IntoIterator<Item = &'a SqlRecord>, cancel: &Cancel) -> Result<Self, Refusal> {
        let records: Vec<&SqlRecord> = records.into_iter().collect();
        let records = &records[records.len().saturating_sub(REMEMBERED)..];
        let runs: Vec<Run> = records.iter().map(|record| record.to_run()).collect();
        let prior = PRIOR.tempered(learn::trust(runs.iter().map(|run| run.job)));
        let calibration = Calibration::fit(&runs, prior, cancel)?;
        let features: Vec<Vec<f64>> = runs.iter().map(|run| features(&run.terms)).collect();
        let residual = Residual::fit(&features, calibration.held_out(), cancel)?;
        let spread = learn::spread(residual.held_out(), DEFAULT_SPREAD);
        let accuracy = Accuracy::of(&learn::after_own_runs(residual.held_out(), spread));

        let mut history = Self { spread, accuracy, ..Self::default() };
        for (index, (record, run)) in records.iter().zip(&runs).enumerate() {
            let own = history.queries.entry(record.fingerprint).or_default();
            own.errors.push(calibration.fitted_errors()[index] - residual.factor(&features[index]).ln());
            own.rows.extend(record.rows);
            own.widths.extend(record.width);
            for (exposure, share) in history.exposure.iter_mut().zip(shares(&run.terms)) {
                *exposure += share * share * calibration.held_out()[index].weight;
            }
        }
        Ok(Self { calibration, residual, ..history })
    }

    /// On runs that the model had not seen.
    pub fn accuracy(&self) -> Accuracy {
        self.accuracy.clone()
    }

    /// `rows_spread` is the part of the time's error that uncertain row counts bring.
    pub(super) fn predict(&self, work: &Work, fingerprint: u64, rows_spread: f64) -> Prediction {
        let terms = work.seconds_by_term();
        let mut spread = self.spread.hypot(rows_spread).hypot(self.untried_spread(&terms));
        let mut correction = self.residual.factor(&features(&terms));
        let runs = self.accuracy.observations;
        let source = if runs == 0 { EvidenceSource::Defaults } else { EvidenceSource::Cluster };
        let mut evidence = Evidence { source, runs };

        if let Some(level) = self.queries.get(&fingerprint).and_then(|own| learn::own_level(&own.errors, spread)) {
            correction *= level.shift.exp();
            spread = level.spread;
            evidence = Evidence { source: EvidenceSource::OwnRuns, runs: level.runs };
        }
        Prediction {
            time: learn::interval(Seconds(self.calibration.seconds(&terms) * correction), spread),
            evidence,
            factors: (0..terms.len()).map(|term| self.calibration.factor(term) * correction).collect(),
        }
    }

    /// Factors on the estimated rows of a query's result and on their width, from what its own runs have counted.
    ///
    /// A firm estimate errs differently for each parameter, so only runs with the same estimate correct it.
    pub(super) fn size_factors(&self, fingerprint: u64, rows: f64, is_firm: bool) -> (f64, f64) {
        let Some(own) = self.queries.get(&fingerprint) else { return (1.0, 1.0) };
        let comparable = own.rows.iter().filter(|counted| !is_firm || counted.estimated == rows);
        (median_ratio(comparable), median_ratio(own.widths.iter()))
    }

    /// Errors measured on other queries say little about a term that none of them leaned on.
    fn untried_spread(&self, terms: &[f64]) -> f64 {
        let is_uncertain =
            |term: Term| matches!(term.resource(), Resource::Disk | Resource::Network) || term == Term::UnknownCall;
        let variance = |((term, share), exposure): ((&Term, f64), &f64)| {
            let prior = if is_uncertain(*term) { UNTRIED_SPREAD } else { PRIOR.each };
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

/// Of actual over estimated, in the latest runs; of two in the middle, the one nearer to 1.
fn median_ratio<'a>(counts: impl DoubleEndedIterator<Item = &'a Counted>) -> f64 {
    let ratio = |counted: &Counted| counted.actual.max(1.0) / counted.estimated.max(1.0);
    let mut ratios: Vec<f64> = counts.rev().take(RECENT_COUNTS).map(ratio).collect();
    ratios.sort_by(f64::total_cmp);
    match ratios.len() {
        0 => 1.0,
        count => 1f64.max(ratios[(count - 1) / 2]).min(ratios[count / 2]),
    }
}
