//! What one set of runs on one platform says about the formulas.
//!
//! An algorithm starts from the speed that the *other* algorithms show, so that a slow machine is learned once and no
//! run counts twice. Its own runs then fit its terms, and boosted trees fit what all algorithms still miss.

use std::collections::BTreeMap;

use super::MlRecord;
use super::features::Features;
use super::powers::Powers;
use crate::engine::ml::formulas::{OVERHEADS, Terms};
use crate::engine::ml::{Hardware, Phase, Workload};
use crate::learn::{self, Calibration, Miss, Prior, Residual, Timing};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

const NOISE: f64 = 0.22;
const SPEED: Prior = Prior { common: 1.0, each: 0.3, noise: NOISE };
const FIRST_ALGORITHM: Prior = Prior { common: 1.0, each: 0.3, noise: NOISE };
const FURTHER_ALGORITHM: Prior = Prior { common: 0.35, each: 0.3, noise: NOISE };
const NO_FORMULA: Prior = Prior { common: 3.0, each: 2.0, noise: NOISE };

/// The sigma of the logarithm of a time, once an algorithm has been calibrated: what the formulas miss, and the noise.
const CALIBRATED_SIGMA: f64 = 0.3;
/// Added for each factor of e by which a job exceeds the longest run of its algorithm.
const SIGMA_BEYOND: f64 = 0.08;

#[derive(Debug, Default)]
pub struct Correction {
    /// The machine's speed, for an algorithm that has not run.
    speed: Speed,
    algorithms: BTreeMap<Key, AlgorithmFit>,
    features: Features,
    residual: Residual,
    /// Too few different jobs have run to tell a slow machine from a stray run.
    pub is_tentative: bool,
}

type Key = (String, Phase);

/// One run, with its terms as they were predicted before this correction.
pub struct CorrectedRun<'a> {
    pub record: &'a MlRecord,
    pub terms: Terms,
    pub job: u64,
}

/// How far a corrected time can be trusted.
pub struct Support {
    pub runs: usize,
    /// The sigma of the logarithm of the time.
    pub sigma: f64,
}

#[derive(Debug)]
struct AlgorithmFit {
    speed: Speed,
    powers: Powers,
    calibration: Calibration,
    longest_seconds: f64,
    sigma: f64,
}

/// One factor on the overheads, and one on the work.
#[derive(Debug, Default)]
struct Speed(Calibration);

impl Correction {
    pub fn fit(samples: &[CorrectedRun], cancel: &Cancel) -> Result<Self, Refusal> {
        let mut groups: BTreeMap<Key, Vec<usize>> = BTreeMap::new();
        for (index, sample) in samples.iter().enumerate() {
            groups.entry(key(&sample.record.job)).or_default().push(index);
        }
        let with_formula = || samples.iter().filter(|sample| sample.record.job.method.algorithm().is_some());
        let trust = learn::trust(with_formula().map(|sample| sample.job));
        let speed = Speed::fit(with_formula(), trust, cancel)?;

        let mut algorithms = BTreeMap::new();
        let mut misses = vec![Miss::default(); samples.len()];
        for (this, indices) in &groups {
            let own: Vec<&CorrectedRun> = indices.iter().map(|&index| &samples[index]).collect();
            let (speed, prior) = if own[0].record.job.method.algorithm().is_some() {
                let others =
                    Speed::fit(with_formula().filter(|sample| key(&sample.record.job) != *this), trust, cancel)?;
                let prior = if others.runs() == 0 { FIRST_ALGORITHM } else { FURTHER_ALGORITHM };
                (others, prior.tempered(trust))
            } else {
                (Speed::default(), NO_FORMULA)
            };
            let fit = AlgorithmFit::new(&own, speed, prior, cancel)?;
            indices.iter().zip(fit.calibration.held_out()).for_each(|(&index, miss)| misses[index] = *miss);
            algorithms.insert(this.clone(), fit);
        }

        let features = Features::seen_in(samples.iter().map(|sample| &sample.record.job));
        let described: Vec<_> = samples.iter().map(|it| features.of(&it.record.job, &it.record.hardware)).collect();
        let residual = Residual::fit(&described, &misses, cancel)?;
        let platform_sigma = learn::sigma(residual.held_out(), CALIBRATED_SIGMA);
        for (fit, indices) in algorithms.values_mut().zip(groups.values()) {
            let own: Vec<Miss> = indices.iter().map(|&index| residual.held_out()[index]).collect();
            // The exponents saw every run, so the misses are smaller than a new job's by about their share of the runs.
            let optimism = own.len() as f64 / (own.len() - fit.powers.count()) as f64;
            fit.sigma = optimism * learn::sigma(&own, platform_sigma.max(CALIBRATED_SIGMA));
        }
        Ok(Self { speed, algorithms, features, residual, is_tentative: trust < 1.0 })
    }

    pub fn apply(&self, job: &Workload, hardware: &Hardware, terms: Terms) -> Terms {
        let mut terms = match self.algorithms.get(&key(job)) {
            Some(fit) => fit.apply(job, terms),
            None => self.speed.apply(terms),
        };
        let factor = self.residual.factor(&self.features.of(job, hardware));
        terms.iter_mut().for_each(|term| *term *= factor);
        terms
    }

    /// From the runs of this job's algorithm, if there are any.
    pub fn support(&self, job: &Workload, seconds: f64) -> Option<Support> {
        let fit = self.algorithms.get(&key(job))?;
        let beyond = SIGMA_BEYOND * (seconds / fit.longest_seconds).ln().max(0.0);
        Some(Support { runs: fit.calibration.held_out().len(), sigma: fit.sigma + beyond })
    }

    /// From the runs of all algorithms that have a formula, if there are any.
    pub fn support_by_speed(&self) -> Option<Support> {
        let sigma = learn::sigma(self.speed.0.held_out(), CALIBRATED_SIGMA).hypot(CALIBRATED_SIGMA);
        Some(Support { runs: self.speed.runs(), sigma }).filter(|support| support.runs > 0)
    }

    /// For each sample, the error of a correction that did not see its job.
    pub fn held_out(&self) -> &[Miss] {
        self.residual.held_out()
    }
}

fn key(job: &Workload) -> Key {
    (job.method.name().to_owned(), job.method.phase())
}

impl AlgorithmFit {
    fn new(samples: &[&CorrectedRun], speed: Speed, prior: Prior, cancel: &Cancel) -> Result<Self, Refusal> {
        /// The powers act on the work alone, so they and the overhead are fitted in turn.
        const ROUNDS: usize = 3;
        let jobs: Vec<&Workload> = samples.iter().map(|sample| &sample.record.job).collect();
        let terms: Vec<Terms> = samples.iter().map(|sample| speed.apply(sample.terms.clone())).collect();
        let (mut powers, mut calibration) = (Powers::default(), Calibration::default());
        for _ in 0..ROUNDS {
            let work_error = |(sample, terms): (&&CorrectedRun, &Terms)| {
                let seconds = sample.record.seconds.0;
                let work = (seconds - calibration.seconds(&terms[..OVERHEADS])).max(seconds / 4.0);
                (work / terms[OVERHEADS..].iter().sum::<f64>()).ln()
            };
            powers = Powers::fit(&jobs, &samples.iter().zip(&terms).map(work_error).collect::<Vec<_>>());
            let run =
                |(sample, terms): (&&CorrectedRun, &Terms)| sample.run(powers.apply(&sample.record.job, terms.clone()));
            calibration = Calibration::fit(&samples.iter().zip(&terms).map(run).collect::<Vec<_>>(), prior, cancel)?;
            if powers.count() == 0 {
                break;
            }
        }
        let longest_seconds = samples.iter().map(|sample| sample.record.seconds.0).fold(0.0, f64::max);
        Ok(Self { speed, powers, calibration, longest_seconds, sigma: CALIBRATED_SIGMA })
    }

    fn apply(&self, job: &Workload, terms: Terms) -> Terms {
        let terms = self.powers.apply(job, self.speed.apply(terms));
        terms.iter().enumerate().map(|(term, seconds)| seconds * self.calibration.factor(term)).collect()
    }
}

impl Speed {
    fn fit<'a>(
        samples: impl Iterator<Item = &'a CorrectedRun<'a>>,
        trust: f64,
        cancel: &Cancel,
    ) -> Result<Self, Refusal> {
        let run = |sample: &CorrectedRun| {
            let (overheads, work) = sample.terms.split_at(OVERHEADS);
            sample.run(vec![overheads.iter().sum(), work.iter().sum()])
        };
        Calibration::fit(&samples.map(run).collect::<Vec<_>>(), SPEED.tempered(trust), cancel).map(Self)
    }

    fn runs(&self) -> usize {
        self.0.held_out().len()
    }

    fn apply(&self, terms: Terms) -> Terms {
        let factor = |term: usize| self.0.factor(usize::from(term >= OVERHEADS));
        terms.iter().enumerate().map(|(term, seconds)| seconds * factor(term)).collect()
    }
}

impl CorrectedRun<'_> {
    fn run(&self, terms: Terms) -> Timing {
        Timing { terms, seconds: self.record.seconds.0, job: self.job }
    }
}
