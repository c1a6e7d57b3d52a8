//! Fits a formula's coefficients to a machine's runs, and measures the result on runs that the fit has not seen.

use super::errors::Miss;
use super::regression::{Factors, Point, Prior};
use super::{drift, weights};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;
use crate::types::units::Seconds;

/// One timed run of a job.
#[derive(Clone, Debug)]
pub struct Timing {
    /// The seconds of each of the formula's terms under the default coefficients.
    pub terms: Vec<f64>,
    pub seconds: f64,
    /// Equal for repeats of one job, which share a weight and are held out together.
    pub job: u64,
}

/// A factor for each term of a formula; all 1 by default.
#[derive(Clone, Debug, Default)]
pub struct Calibration {
    factors: Factors,
    fitted_errors: Vec<f64>,
    held_out: Vec<Miss>,
}

const FOLDS: usize = 10;
const MAX_CHANGES: usize = 4;
/// Runs from before a change of speed, scaled to the new speed, still say something about the terms.
const WEIGHT_BEFORE_CHANGE: f64 = 0.25;
/// Keeps every logarithm and sum finite.
const SECONDS_RANGE: (f64, f64) = (1e-6, 1e18);

impl Calibration {
    pub fn fit(runs: &[Timing], prior: Prior, cancel: &Cancel) -> Result<Self, Refusal> {
        let jobs: Vec<u64> = runs.iter().map(|run| run.job).collect();
        let mut points: Vec<Point> = runs.iter().map(Timing::to_point).collect();
        let mut weights = weights::fading(&jobs);
        let fit = |points: &[Point], weights: &[f64], includes: &dyn Fn(usize) -> bool| {
            let weighted = points.iter().zip(weights.iter().copied()).enumerate();
            let included: Vec<_> = weighted.filter(|(run, _)| includes(*run)).map(|(_, pair)| pair).collect();
            cancel.check().map(|()| Factors::fit(&included, prior))
        };

        let mut factors = fit(&points, &weights, &|_| true)?;
        for _ in 0..MAX_CHANGES {
            let errors: Vec<f64> = points.iter().map(|point| factors.error(point)).collect();
            let Some(change) = drift::find(&errors, &jobs) else { break };
            for (point, weight) in points.iter_mut().zip(&mut weights).take(change.at) {
                point.log_seconds += change.shift;
                *weight *= WEIGHT_BEFORE_CHANGE;
            }
            factors = fit(&points, &weights, &|_| true)?;
        }

        let folds = weights::folds(jobs.iter().copied(), FOLDS);
        let without = |fold| fit(&points, &weights, &|run| folds[run] != fold);
        let unseen = (0..FOLDS.min(runs.len())).map(without).collect::<Result<Vec<_>, _>>()?;
        let miss = |run: usize| Miss {
            error: unseen[folds[run]].error(&points[run]),
            actual: Seconds(runs[run].seconds),
            weight: weights[run],
            job: jobs[run],
        };
        let fitted_errors = points.iter().map(|point| factors.error(point)).collect();
        Ok(Self { factors, fitted_errors, held_out: (0..runs.len()).map(miss).collect() })
    }

    pub fn factor(&self, term: usize) -> f64 {
        self.factors.of(term)
    }

    pub fn seconds(&self, terms: &[f64]) -> f64 {
        terms.iter().enumerate().map(|(term, seconds)| self.factor(term) * seconds).sum()
    }

    /// The error of [`Self::seconds`] on a further run.
    pub fn error(&self, run: &Timing) -> f64 {
        self.factors.error(&run.to_point())
    }

    /// For each run, the error of [`Self::seconds`], had it run at the machine's present speed.
    pub fn fitted_errors(&self) -> &[f64] {
        &self.fitted_errors
    }

    /// For each run, the error of a fit that saw no run of its job.
    pub fn held_out(&self) -> &[Miss] {
        &self.held_out
    }
}

impl Timing {
    fn to_point(&self) -> Point {
        let (least, most) = SECONDS_RANGE;
        let present = self.terms.iter().enumerate().filter(|(_, seconds)| **seconds > 0.0);
        let mut terms: Vec<_> = present.map(|(term, seconds)| (term, seconds.min(most))).collect();
        if terms.iter().all(|(_, seconds)| *seconds < least) {
            terms = vec![(0, least)];
        }
        Point { terms, log_seconds: self.seconds.max(least).min(most).ln() }
    }
}
