//! Boosted trees on what a formula misses, trusted only as far as they helped on runs that they had not seen.

use super::errors::Miss;
use super::trees::{BoostedTrees, Example};
use super::weights::{folds, quantile};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// A factor on a formula's seconds; 1 by default.
#[derive(Clone, Debug, Default)]
pub struct Residual {
    trees: BoostedTrees,
    /// The weight of the trees, from 0 to 1.
    trust: f64,
    held_out: Vec<Miss>,
}

const FOLDS: usize = 5;
/// With fewer runs, cross-validation cannot tell skill from luck.
const MIN_RUNS: usize = 20;
/// The trees get no weight until their skill is so many standard errors above none.
/// Three, because cross-validation counts a chance likeness of two runs twice.
const MIN_SIGNIFICANCE: f64 = 3.0;
/// Squared loss would chase an absurd run, so errors are cut off at this multiple of their upper quartile.
const CUT_OFF: f64 = 3.0;

impl Residual {
    /// `features` and `misses` describe the same runs.
    pub fn fit(features: &[Vec<f64>], misses: &[Miss], cancel: &Cancel) -> Result<Self, Refusal> {
        let untrusted = || Self { held_out: misses.to_vec(), ..Self::default() };
        if misses.len() < MIN_RUNS {
            return Ok(untrusted());
        }
        let limit = CUT_OFF * quantile(misses.iter().map(|miss| (miss.error.abs(), miss.weight)), 0.75);
        let example = |run: usize| Example {
            features: &features[run],
            target: misses[run].error.max(-limit).min(limit),
            weight: misses[run].weight,
        };
        let folds = folds(misses.iter().map(|miss| miss.job), FOLDS);
        let fit_without = |fold: Option<usize>| {
            let runs = (0..misses.len()).filter(|run| Some(folds[*run]) != fold && misses[*run].weight > 0.0);
            BoostedTrees::fit(runs.map(example).collect(), cancel)
        };

        let unseen = (0..FOLDS).map(|fold| fit_without(Some(fold))).collect::<Result<Vec<_>, _>>()?;
        let predicted: Vec<f64> = features.iter().zip(&folds).map(|(run, fold)| unseen[*fold].predict(run)).collect();
        let trust = earned_trust((0..misses.len()).map(example).zip(predicted.iter().copied()));
        if trust == 0.0 {
            return Ok(untrusted());
        }
        let remaining = |(miss, predicted): (&Miss, f64)| Miss { error: miss.error - trust * predicted, ..*miss };
        Ok(Self { trees: fit_without(None)?, trust, held_out: misses.iter().zip(predicted).map(remaining).collect() })
    }

    pub fn factor(&self, features: &[f64]) -> f64 {
        (self.trust * self.trees.predict(features)).exp()
    }

    /// The misses that remain, out of sample.
    pub fn held_out(&self) -> &[Miss] {
        &self.held_out
    }
}

/// The slope of the targets on their predictions, less what chance could explain.
fn earned_trust<'a>(tested: impl Iterator<Item = (Example<'a>, f64)>) -> f64 {
    let (mut agreement, mut boldness, mut variance) = (0.0, 0.0, 0.0);
    for (Example { target, weight, .. }, predicted) in tested {
        agreement += weight * target * predicted;
        boldness += weight * predicted * predicted;
        variance += weight * (target * predicted).powi(2);
    }
    if agreement <= MIN_SIGNIFICANCE * variance.sqrt() {
        return 0.0;
    }
    (agreement / boldness).min(1.0) * (1.0 - variance / (agreement * agreement))
}
