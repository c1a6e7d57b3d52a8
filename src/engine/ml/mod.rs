//! The time and memory of ML jobs on scikit-learn and on Spark MLlib (Xu et al. 2021, 2.2.2).
//!
//! The paper fits boosted trees to the times themselves. Here a complexity formula carries the estimate, so that it is
//! sane with no history and beyond it, and the trees fit what the formula misses.

pub mod formulas;
mod memory;
mod workload;

pub use memory::output as output_bytes;
pub use workload::{Algorithm, Hardware, Method, Param, Phase, Platform, Workload};

use self::workload::ALGORITHMS;
use super::risk::Need;
use super::spark::{Evidence, EvidenceSource};
use crate::cluster::Cluster;
use crate::types::finding::{Finding, FindingCode, Verdict};
use crate::types::units::{Bytes, TimeRange};

/// The true need for memory is taken to lie within this factor of the estimate.
const MEMORY_FACTOR: f64 = 1.2;

/// What the cost model asks of a cluster's observed runs. `feedback` answers.
pub trait MlCalibration {
    fn time(&self, job: &Workload, platform: Platform, hardware: &Hardware) -> (TimeRange, Evidence);
}

#[derive(Clone, Debug)]
pub struct MlEstimate {
    pub python: PlatformEstimate,
    pub spark: PlatformEstimate,
}

#[derive(Clone, Debug)]
pub struct PlatformEstimate {
    pub time: TimeRange,
    pub evidence: Evidence,
    /// The memory, data included: in the one Python process, or summed over Spark's executors.
    pub memory: Bytes,
    /// Whether the job is expected to end here. Spark spills what Python cannot hold.
    pub is_feasible: bool,
    /// The findings that apply if the job runs here.
    pub findings: Vec<Finding>,
}

pub fn estimate(job: &Workload, cluster: &Cluster, calibration: &dyn MlCalibration) -> MlEstimate {
    let hardware = Hardware::from(cluster);
    let [python, spark] = Platform::BOTH.map(|platform| {
        let (time, evidence) = calibration.time(job, platform, &hardware);
        let memory = memory::needed(job, platform, &hardware);
        let shortage = match platform {
            Platform::Python => python_shortage(memory, cluster.python_memory),
            Platform::Spark => spark_shortage(job, memory, memory::spark_pool(&hardware)),
        };
        let may_be_sparse = may_be_sparse(job);
        let shortage = shortage.map(|it| if may_be_sparse.is_some() { it.leading_to(Verdict::Unknown) } else { it });
        let findings = shortage.into_iter().chain(may_be_sparse).chain(assumption(job, evidence)).collect();
        let is_feasible = platform == Platform::Spark || memory <= cluster.python_memory;
        PlatformEstimate { time, evidence, memory, is_feasible, findings }
    });
    MlEstimate { python, spark }
}

/// The formula's terms that take any time, before any calibration.
pub fn terms(job: &Workload, platform: Platform, cluster: &Cluster) -> impl Iterator<Item = formulas::NamedTerm> {
    formulas::named_terms(job, platform, &Hardware::from(cluster)).into_iter().filter(|(_, seconds)| *seconds > 0.0)
}

/// The share of the cluster's cores that a job on Spark keeps busy: all but the part of its time that is overhead.
pub fn core_share(job: &Workload, cluster: &Cluster) -> f64 {
    let terms = formulas::terms(job, Platform::Spark, &Hardware::from(cluster));
    terms[formulas::OVERHEADS..].iter().sum::<f64>() / terms.iter().sum::<f64>()
}

impl MlEstimate {
    /// The faster platform among those where the job is expected to end.
    pub fn better(&self) -> Platform {
        let python_wins = self.python.is_feasible && self.python.time.expected <= self.spark.time.expected;
        if python_wins { Platform::Python } else { Platform::Spark }
    }

    /// The better platform's findings and, as information, why Python cannot run the job.
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        let better = if self.better() == Platform::Python { &self.python } else { &self.spark };
        let shortage = self.python.findings.first().filter(|_| !self.python.is_feasible);
        let noted = |finding: &Finding| Finding { fix: None, ..finding.clone() }.leading_to(Verdict::Fits);
        better.findings.iter().cloned().chain(shortage.map(noted))
    }
}

fn python_shortage(needed: Bytes, limit: Bytes) -> Option<Finding> {
    let verdict = Need::around(needed, MEMORY_FACTOR).against(limit)?;
    let message = format!("scikit-learn needs about {needed} with the data, and one Python process may use {limit}");
    let enough = needed * MEMORY_FACTOR;
    let fix = format!("run it on `spark`, train on a sample, or raise `python_memory_bytes` above {enough}");
    Some(Finding::of(verdict, FindingCode::PythonMemory, message).with_fix(fix))
}

fn spark_shortage(job: &Workload, needed: Bytes, pool: Bytes) -> Option<Finding> {
    (needed > pool && job.method.phase() == Phase::Fit).then(|| {
        let message =
            format!("MLlib caches about {needed} and the executors hold {pool}, so each pass reads from disk");
        let fix = format!("give the executors {:.1} times the memory in all, or train on a sample", needed / pool);
        Finding::of(Verdict::Slow, FindingCode::MlCacheSpill, message).with_fix(fix)
    })
}

fn may_be_sparse(job: &Workload) -> Option<Finding> {
    /// Data with this many features is mostly one-hot or hashed text.
    const MIN_SPARSE_FEATURES: u32 = 10_000;
    (job.features >= MIN_SPARSE_FEATURES).then(|| {
        let message = format!("all {} features are taken to be dense; sparse data needs far less", job.features);
        let fix = "for sparse data, give the number of non-zero values in a row as `features`";
        Finding::of(Verdict::Unknown, FindingCode::AssumedParameters, message).with_fix(fix)
    })
}

/// What the estimate had to guess.
fn assumption(job: &Workload, evidence: Evidence) -> Option<Finding> {
    let (method, name) = (&job.method, job.method.name());
    if method.algorithm().is_none() {
        let guessed = if evidence.source == EvidenceSource::Defaults { "time and memory are" } else { "memory is" };
        let message = format!("there is no formula for `{name}`, so its {guessed} guessed");
        let known = ALGORITHMS.map(|(name, _)| name).join(", ");
        let fix = format!("post its runs as observations, from which its time is learned, or name one of: {known}");
        return Some(Finding::of(Verdict::Unknown, FindingCode::UnknownAlgorithm, message).with_fix(fix));
    }
    let assumed: Vec<String> = method.assumed().map(|(param, value)| format!("`{param}` = {value}")).collect();
    let message = format!("assumed for `{name}`: {}", assumed.join(", "));
    (!assumed.is_empty()).then(|| Finding::of(Verdict::Fits, FindingCode::AssumedParameters, message))
}
