//! Intervals and accuracy, from errors on held-out runs.

use serde::Serialize;

use super::weights::quantile;
use crate::types::units::{Seconds, TimeRange};

/// How far a prediction was from a run that it had not seen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Miss {
    /// The logarithm of actual over predicted time.
    pub error: f64,
    pub actual: Seconds,
    pub weight: f64,
    pub job: u64,
}

/// 80% of a normal distribution lies within so many standard deviations.
const EIGHTY_PERCENT: f64 = 1.2816;
/// How many runs a prior sigma is worth.
const PRIOR_RUNS: f64 = 4.0;
const MAX_SAMPLED_RUNS: usize = 100;

/// The standard deviation under which an 80% interval would have held 80% of the misses, blended with a prior one.
pub fn sigma(misses: &[Miss], prior: f64) -> f64 {
    let mut sizes: Vec<(f64, f64)> = misses.iter().map(|miss| (miss.error.abs(), miss.weight)).collect();
    sizes.sort_by(|a, b| a.0.total_cmp(&b.0));
    // Among a handful of runs, one absurd run would be the quantile.
    sizes.pop_if(|(size, _)| *size > 4.0 * prior);
    let runs: f64 = sizes.iter().map(|(_, weight)| weight).sum();
    let measured = quantile(sizes, 0.8) / EIGHTY_PERCENT;
    (measured * runs + prior * PRIOR_RUNS) / (runs + PRIOR_RUNS)
}

/// The 80% interval of a time whose logarithm has the standard deviation `sigma`.
pub fn interval(expected: Seconds, sigma: f64) -> TimeRange {
    TimeRange::around(expected, margin(sigma))
}

/// The inverse of [`interval`].
pub fn sigma_of(time: TimeRange) -> f64 {
    (time.high / time.expected).max(1.0).ln() / EIGHTY_PERCENT
}

/// The factor within which four in five errors of this sigma lie.
pub fn margin(sigma: f64) -> f64 {
    (EIGHTY_PERCENT * sigma).exp()
}

/// How well a model predicted runs that it had not seen, by formula (12) of Xu et al. 2021:
/// |actual − estimate| / actual.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Accuracy {
    /// The runs that the model remembers.
    pub observations: usize,
    /// 0.2 is 20%. Null without observations.
    pub mean_error: Option<f64>,
    /// Unlike the mean, not moved by one absurd observation.
    pub median_error: Option<f64>,
    /// At most 100 of the runs behind those errors, evenly picked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sample: Vec<PredictedRun>,
}

/// A run's time, and what was predicted without knowing it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PredictedRun {
    pub predicted_seconds: Seconds,
    pub seconds: Seconds,
}

impl Accuracy {
    pub fn of(misses: &[Miss]) -> Self {
        if misses.is_empty() {
            return Self::default();
        }
        let errors = || misses.iter().map(|miss| (-miss.error).exp_m1().abs());
        let run =
            |miss: &Miss| PredictedRun { predicted_seconds: miss.actual * (-miss.error).exp(), seconds: miss.actual };
        Self {
            observations: misses.len(),
            mean_error: Some(errors().sum::<f64>() / misses.len() as f64),
            median_error: Some(quantile(errors().map(|error| (error, 1.0)), 0.5)),
            sample: misses.iter().step_by(misses.len().div_ceil(MAX_SAMPLED_RUNS)).map(run).collect(),
        }
    }
}
