//! Times from the formulas, corrected by other clusters' runs, then by this cluster's, then by the job's own.

mod correction;
mod features;
mod powers;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use self::correction::{CorrectedRun, Correction, Support};
use super::rolling::{Learner, RollingFit, RunError};
use crate::engine::ml::formulas::{self, Terms};
use crate::engine::ml::{Hardware, MlCalibration, Phase, Platform, Workload};
use crate::engine::spark::{Evidence, EvidenceSource};
use crate::learn::{self, Accuracy};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;
use crate::types::units::{Seconds, TimeRange};

/// The sigma of the logarithm of a time on a machine that has never been observed.
const UNSEEN_MACHINE_SIGMA: f64 = 0.55;
const UNKNOWN_ALGORITHM_SIGMA: f64 = 2.0;
/// Added to that for `predict`, whose coefficients rest on two timings each.
const PREDICT_SIGMA: f64 = 0.5;
/// Added to it on Spark for each factor of e beyond the cores on which the formulas were measured.
const MORE_CORES_SIGMA: f64 = 0.12;
const MEASURED_CORES: f64 = 2.0;
/// Added to what other clusters measured.
const BETWEEN_CLUSTERS_SIGMA: f64 = 0.35;

/// One timed run, with the machines of its moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MlRecord {
    pub job: Workload,
    pub platform: Platform,
    pub hardware: Hardware,
    /// Above 0.
    pub seconds: Seconds,
}

/// What one cluster has learned about ML jobs.
#[derive(Default)]
pub struct MlFeedback {
    other_clusters: Arc<OtherClusters>,
    own: RollingFit<OtherClusters>,
    /// For each job that has run on this cluster, the errors of the corrected formula in its runs.
    repeats: BTreeMap<u64, Vec<f64>>,
}

/// What the other clusters' runs say. This cluster's corrections start from it.
#[derive(Default)]
struct OtherClusters(Corrections);

#[derive(Default)]
struct Corrections {
    python: Correction,
    spark: Correction,
}

impl MlFeedback {
    /// Before any run on this cluster. `records` are the other clusters', oldest first.
    pub fn from_other_clusters(records: &[&MlRecord], cancel: &Cancel) -> Result<Self, Refusal> {
        let corrections = Corrections::fit(records, &Corrections::default(), cancel)?;
        Ok(Self { other_clusters: Arc::new(OtherClusters(corrections)), ..Self::default() })
    }

    /// With further runs on this cluster, oldest first.
    pub fn extended(&self, newer: Vec<MlRecord>, cancel: &Cancel) -> Result<Self, Refusal> {
        let own = self.own.extended(newer, &self.other_clusters, cancel)?;
        let mut repeats = BTreeMap::<u64, Vec<f64>>::new();
        own.errors().for_each(|(_, error)| repeats.entry(error.job).or_default().push(error.fitted));
        Ok(Self { other_clusters: Arc::clone(&self.other_clusters), own, repeats })
    }

    pub fn accuracy(&self) -> Accuracy {
        self.own.accuracy(UNSEEN_MACHINE_SIGMA)
    }

    fn support(
        &self,
        job: &Workload,
        platform: Platform,
        hardware: &Hardware,
        seconds: f64,
    ) -> (EvidenceSource, Support) {
        let has_formula = job.method.algorithm().is_some();
        let sigma = if has_formula { uncalibrated_sigma(job, platform, hardware) } else { UNKNOWN_ALGORITHM_SIGMA };
        let mut known = (EvidenceSource::Defaults, Support { runs: 0, sigma });
        for (source, correction, added) in [
            (EvidenceSource::OtherClusters, self.other_clusters.0.on(platform), BETWEEN_CLUSTERS_SIGMA),
            (EvidenceSource::Cluster, self.own.model().on(platform), 0.0),
        ] {
            let by_speed = || correction.support_by_speed().filter(|_| has_formula);
            if let Some(Support { runs, sigma }) = correction.support(job, seconds).or_else(by_speed) {
                let least = if correction.is_tentative && has_formula { known.1.sigma } else { 0.0 };
                known = (source, Support { runs, sigma: sigma.hypot(added).max(least) });
            }
        }
        known
    }
}

impl MlCalibration for MlFeedback {
    fn time(&self, job: &Workload, platform: Platform, hardware: &Hardware) -> (TimeRange, Evidence) {
        let seconds = self.other_clusters.predict(self.own.model(), job, platform, hardware);
        let (source, Support { runs, sigma }) = self.support(job, platform, hardware, seconds);
        let repeats = self.repeats.get(&fingerprint(job, platform, hardware));
        let (seconds, sigma, evidence) = match repeats.and_then(|errors| learn::own_level(errors, sigma)) {
            Some(level) => {
                let evidence = Evidence { source: EvidenceSource::OwnRuns, runs: level.runs };
                (seconds * level.shift.exp(), level.sigma, evidence)
            }
            None => (seconds, sigma, Evidence { source, runs }),
        };
        (learn::interval(Seconds(seconds), sigma), evidence)
    }
}

impl OtherClusters {
    /// The formula's time, corrected by the other clusters and then by `own`.
    fn predict(&self, own: &Corrections, job: &Workload, platform: Platform, hardware: &Hardware) -> f64 {
        own.on(platform).apply(job, hardware, corrected(job, platform, hardware, self.0.on(platform))).iter().sum()
    }
}

impl Learner for OtherClusters {
    type Record = MlRecord;
    type Model = Corrections;

    fn fit(&self, records: &[&MlRecord], cancel: &Cancel) -> Result<(Corrections, Vec<RunError>), Refusal> {
        let model = Corrections::fit(records, &self.0, cancel)?;
        let (mut python, mut spark) = (model.python.held_out().iter(), model.spark.held_out().iter());
        let error = |record: &&MlRecord| {
            let error = self.error(&model, record);
            let miss = if record.platform == Platform::Python { python.next() } else { spark.next() };
            RunError { held_out: miss.map_or(error.held_out, |miss| miss.error), ..error }
        };
        let errors = records.iter().map(error).collect();
        Ok((model, errors))
    }

    fn error(&self, model: &Corrections, record: &MlRecord) -> RunError {
        let MlRecord { job, platform, hardware, seconds } = record;
        let error = (seconds.0 / self.predict(model, job, *platform, hardware)).ln();
        let job = fingerprint(job, *platform, hardware);
        RunError { job, fitted: error, held_out: error, calibrates: true }
    }

    fn seconds(record: &MlRecord) -> Seconds {
        record.seconds
    }
}

impl Corrections {
    /// Fits what `earlier` still misses.
    fn fit(records: &[&MlRecord], earlier: &Self, cancel: &Cancel) -> Result<Self, Refusal> {
        let fit = |platform| Correction::fit(&samples(records, platform, earlier.on(platform)), cancel);
        Ok(Self { python: fit(Platform::Python)?, spark: fit(Platform::Spark)? })
    }

    fn on(&self, platform: Platform) -> &Correction {
        if platform == Platform::Python { &self.python } else { &self.spark }
    }
}

fn uncalibrated_sigma(job: &Workload, platform: Platform, hardware: &Hardware) -> f64 {
    let cores = f64::from(hardware.nodes) * f64::from(hardware.cores_per_node);
    let of_cores = if platform == Platform::Spark { MORE_CORES_SIGMA * (cores / MEASURED_CORES).ln() } else { 0.0 };
    let of_phase = if job.method.phase() == Phase::Predict { PREDICT_SIGMA } else { 0.0 };
    UNSEEN_MACHINE_SIGMA.hypot(of_cores.max(0.0)).hypot(of_phase)
}

/// Equal for runs of the same job on the same platform and machines. It is never stored.
fn fingerprint(job: &Workload, platform: Platform, hardware: &Hardware) -> u64 {
    let (Workload { method, rows, features }, Hardware { nodes, cores_per_node, .. }) = (job, hardware);
    xxh3_64(format!("{method:?} {rows} {features} {platform:?} {nodes} {cores_per_node}").as_bytes())
}

fn corrected(job: &Workload, platform: Platform, hardware: &Hardware, correction: &Correction) -> Terms {
    correction.apply(job, hardware, formulas::terms(job, platform, hardware))
}

fn samples<'a>(records: &[&'a MlRecord], platform: Platform, earlier: &Correction) -> Vec<CorrectedRun<'a>> {
    let sample = |record: &'a MlRecord| {
        let MlRecord { job, hardware, .. } = record;
        CorrectedRun {
            record,
            terms: corrected(job, platform, hardware, earlier),
            job: fingerprint(job, platform, hardware),
        }
    };
    records.iter().copied().filter(|record| record.platform == platform).map(sample).collect()
}
