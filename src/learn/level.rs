//! What a job's own runs say about its next one, beyond any formula.

use std::collections::BTreeMap;

use super::errors::{self, Miss};

/// A correction to the estimate for a job that has run before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    /// Multiply the estimate by `exp(shift)`.
    pub shift: f64,
    /// The standard deviation of the corrected estimate's error.
    pub sigma: f64,
    pub runs: usize,
}

const RECENT: usize = 16;
/// The half-life of a run's weight, in later runs of the job.
const HALF_LIFE: f64 = 3.0;
/// Runs agree if their errors are this close: a factor of 1.5.
const AGREEMENT: f64 = 0.4;
/// The estimate counts as this much of a run, where it agrees with the runs.
const ESTIMATE_WEIGHT: f64 = 0.25;
/// A run that no other confirms is believed up to a factor of 6, and twice the estimate's sigma beyond.
const BELIEVABLE: f64 = 1.8;
/// The sigma between two runs of one job on a shared machine.
const REPEAT_SIGMA: f64 = 0.18;

/// The level from the errors of one job's runs against an estimate with this `sigma`. `None` if no run is believable.
pub fn own_level(errors: &[f64], sigma: f64) -> Option<Level> {
    let foreseen = |run: usize| Some(errors[run] - shift(&errors[..run], sigma)?);
    let recent = errors.len().saturating_sub(RECENT)..errors.len();
    let misses: Vec<Miss> =
        recent.filter_map(foreseen).map(|error| Miss { error, weight: 1.0, ..Miss::default() }).collect();
    Some(Level { shift: shift(errors, sigma)?, sigma: errors::sigma(&misses, REPEAT_SIGMA), runs: errors.len() })
}

/// The misses that remain when each run is predicted with the help of its job's earlier runs.
pub fn after_own_runs(misses: &[Miss], sigma: f64) -> Vec<Miss> {
    let mut earlier = BTreeMap::<u64, Vec<f64>>::new();
    let corrected = |miss: &Miss| {
        let errors = earlier.entry(miss.job).or_default();
        let error = miss.error - shift(errors, sigma).unwrap_or(0.0);
        errors.push(miss.error);
        Miss { error, ..*miss }
    };
    misses.iter().map(corrected).collect()
}

/// The weighted mean of the heaviest group of recent runs that agree: a stray run is outvoted, a lasting change wins.
fn shift(errors: &[f64], sigma: f64) -> Option<f64> {
    let newest_first = errors.iter().rev().take(RECENT).zip(0..);
    let runs: Vec<(f64, f64)> =
        newest_first.map(|(error, age)| (*error, 0.5f64.powf(f64::from(age) / HALF_LIFE))).collect();
    let group = |centre: f64| {
        let agrees = |(error, _): &&(f64, f64)| (error - centre).abs() <= AGREEMENT;
        let is_believable = runs.iter().filter(agrees).count() > 1 || centre.abs() <= BELIEVABLE + 2.0 * sigma;
        let members = runs.iter().chain(&[(0.0, ESTIMATE_WEIGHT)]).filter(agrees);
        let (sum, total) =
            members.fold((0.0, 0.0), |(sum, total), (error, weight)| (sum + error * weight, total + weight));
        is_believable.then_some((sum / total, total))
    };
    runs.iter().filter_map(|(centre, _)| group(*centre)).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(mean, _)| mean)
}
