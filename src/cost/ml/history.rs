//! Times from the formulas, corrected by other clusters' runs, then by this cluster's, then by the job's own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::correction::{Correction, Sample, Support};
use super::formulas::{self, Terms};
use super::job::{Hardware, Job, Platform};
use crate::cancel::Cancel;
use crate::cost::sql::{Evidence, EvidenceSource};
use crate::learn::{self, Accuracy, Miss};
use crate::refusal::Refusal;
use crate::units::{Seconds, TimeRange};

/// Of the logarithm of a time on a machine that has never been observed.
const UNSEEN_MACHINE_SPREAD: f64 = 0.55;
const UNKNOWN_ALGORITHM_SPREAD: f64 = 2.0;
/// Added to what other clusters measured.
const BETWEEN_CLUSTERS_SPREAD: f64 = 0.35;

/// One timed run, with the machines of its moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MlRecord {
    pub job: Job,
    pub platform: Platform,
    pub hardware: Hardware,
    /// Above 0.
    pub seconds: Seconds,
}

/// What one cluster knows of ML jobs.
#[derive(Debug, Default)]
pub struct MlHistory {
    python: PlatformHistory,
    spark: PlatformHistory,
}

#[derive(Debug, Default)]
struct PlatformHistory {
    elsewhere: Correction,
    own: Correction,
    /// For each job that has run on this cluster, what the corrected formula misses in each of its runs.
    repeats: BTreeMap<u64, Vec<f64>>,
}

impl MlHistory {
    /// Both lists are oldest first.
    pub fn fit(own: &[&MlRecord], elsewhere: &[&MlRecord], cancel: &Cancel) -> Result<Self, Refusal> {
        let fit = |platform| PlatformHistory::fit(&on(platform, own), &on(platform, elsewhere), cancel);
        Ok(Self { python: fit(Platform::Python)?, spark: fit(Platform::Spark)? })
    }

    pub fn accuracy(&self) -> Accuracy {
        let misses = |history: &PlatformHistory| -> Vec<Miss> {
            learn::after_own_runs(history.own.held_out(), UNSEEN_MACHINE_SPREAD)
        };
        Accuracy::of(&[misses(&self.python), misses(&self.spark)].concat())
    }

    pub(super) fn time(&self, job: &Job, platform: Platform, hardware: &Hardware) -> (TimeRange, Evidence) {
        let history = if platform == Platform::Python { &self.python } else { &self.spark };
        let seconds = history.seconds(job, platform, hardware);
        let (source, Support { runs, spread }) = history.support(job, seconds);
        let repeats = history.repeats.get(&fingerprint(job, hardware));
        let (seconds, spread, evidence) = match repeats.and_then(|errors| learn::own_level(errors, spread)) {
            Some(level) => {
                let evidence = Evidence { source: EvidenceSource::OwnRuns, runs: level.runs };
                (seconds * level.shift.exp(), level.spread, evidence)
            }
            None => (seconds, spread, Evidence { source, runs }),
        };
        (learn::interval(Seconds(seconds), spread), evidence)
    }
}

fn on<'a>(platform: Platform, records: &[&'a MlRecord]) -> Vec<&'a MlRecord> {
    records.iter().copied().filter(|record| record.platform == platform).collect()
}

/// Equal for runs of the same job on the same machines.
fn fingerprint(job: &Job, hardware: &Hardware) -> u64 {
    let Job { method, rows, features } = job;
    xxh3_64(format!("{method:?} {rows} {features} {} {}", hardware.nodes, hardware.cores_per_node).as_bytes())
}

impl PlatformHistory {
    fn fit(own: &[&MlRecord], elsewhere: &[&MlRecord], cancel: &Cancel) -> Result<Self, Refusal> {
        let elsewhere = Correction::fit(&samples(elsewhere, &Correction::default()), cancel)?;
        let samples = samples(own, &elsewhere);
        let mut history = Self { own: Correction::fit(&samples, cancel)?, elsewhere, repeats: BTreeMap::new() };
        for Sample { record, job, .. } in samples {
            let predicted = history.seconds(&record.job, record.platform, &record.hardware);
            history.repeats.entry(job).or_default().push((record.seconds.0 / predicted).ln());
        }
        Ok(history)
    }

    fn seconds(&self, job: &Job, platform: Platform, hardware: &Hardware) -> f64 {
        self.own.apply(job, hardware, corrected(job, platform, hardware, &self.elsewhere)).iter().sum()
    }

    fn support(&self, job: &Job, seconds: f64) -> (EvidenceSource, Support) {
        let has_formula = job.method.algorithm().is_some();
        let spread = if has_formula { UNSEEN_MACHINE_SPREAD } else { UNKNOWN_ALGORITHM_SPREAD };
        let mut known = (EvidenceSource::Defaults, Support { runs: 0, spread });
        for (source, correction, added) in [
            (EvidenceSource::OtherClusters, &self.elsewhere, BETWEEN_CLUSTERS_SPREAD),
            (EvidenceSource::Cluster, &self.own, 0.0),
        ] {
            let by_speed = || correction.support_by_speed().filter(|_| has_formula);
            if let Some(Support { runs, spread }) = correction.support(job, seconds).or_else(by_speed) {
                let least = if correction.is_tentative && has_formula { known.1.spread } else { 0.0 };
                known = (source, Support { runs, spread: spread.hypot(added).max(least) });
            }
        }
        known
    }
}

fn corrected(job: &Job, platform: Platform, hardware: &Hardware, correction: &Correction) -> Terms {
    correction.apply(job, hardware, formulas::terms(job, platform, hardware))
}

fn samples<'a>(records: &[&'a MlRecord], earlier: &Correction) -> Vec<Sample<'a>> {
    let sample = |record: &'a MlRecord| {
        let MlRecord { job, platform, hardware, .. } = record;
        Sample { record, terms: corrected(job, *platform, hardware, earlier), job: fingerprint(job, hardware) }
    };
    records.iter().copied().map(sample).collect()
}
