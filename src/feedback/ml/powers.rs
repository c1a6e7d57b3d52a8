//! How work grows with the numbers that no formula reads: `epochs`, `cv`, or the rows of an unknown algorithm.
//!
//! Trees cannot reach beyond the values that they have seen, and a power law can: time ∝ Π (value / usual)^exponent,
//! fitted on logarithms by ridge regression that discounts stray runs.

use std::collections::BTreeMap;

use crate::engine::ml::Workload;
use crate::engine::ml::formulas::{OVERHEADS, Terms};

#[derive(Clone, Debug, Default)]
pub struct Powers(Vec<Power>);

#[derive(Clone, Debug)]
struct Power {
    knob: Knob,
    /// The mean logarithm in the runs; it stands in where a job has no value.
    usual: f64,
    exponent: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Knob {
    Rows,
    Features,
    Param(String),
}

const MAX_KNOBS: usize = 8;
const RUNS_PER_KNOB: usize = 2;
const SWEEPS: usize = 60;
/// The least sigma of the timings around a power law.
const MIN_NOISE: f64 = 0.1;
/// An exponent is kept only if it is so many standard errors from 0.
const MIN_SIGNIFICANCE: f64 = 2.5;
const STEEPEST: f64 = 3.0;

impl Powers {
    /// From the runs of one algorithm, each with the logarithm of its work's actual over predicted time.
    pub fn fit(jobs: &[&Workload], errors: &[f64]) -> Self {
        let mut powers = candidates(jobs);
        if powers.is_empty() {
            return Self::default();
        }
        let offsets: Vec<Vec<f64>> = powers.iter().map(|it| jobs.iter().map(|job| it.offset(job)).collect()).collect();
        let mut left = errors.to_vec();
        for sweep in 0..SWEEPS {
            let level = median(left.clone());
            left.iter_mut().for_each(|error| *error -= level);
            let noise = (1.5 * median(left.iter().map(|error| error.abs()).collect())).max(MIN_NOISE);
            let weights: Vec<f64> = left.iter().map(|error| 1.0 / (noise.powi(2) + (error / 2.0).powi(2))).collect();
            for (power, offsets) in powers.iter_mut().zip(&offsets) {
                // The prior on an exponent is a standard normal.
                let (mut pull, mut precision) = (0.0, 1.0);
                for ((offset, error), weight) in offsets.iter().zip(&left).zip(&weights) {
                    pull += weight * offset * (error + power.exponent * offset);
                    precision += weight * offset * offset;
                }
                // Two strong knobs hide each other at first, so none is judged until all have settled.
                let is_noise = sweep >= SWEEPS / 2 && pull.abs() < MIN_SIGNIFICANCE * precision.sqrt();
                let exponent = if is_noise { 0.0 } else { (pull / precision).clamp(-STEEPEST, STEEPEST) };
                left.iter_mut().zip(offsets).for_each(|(error, offset)| *error -= (exponent - power.exponent) * offset);
                power.exponent = exponent;
            }
        }
        powers.retain(|power| power.exponent != 0.0);
        Self(powers)
    }

    /// How many exponents there are: fewer than half of the runs that they were fitted to.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Scales the terms that grow with the data.
    pub fn apply(&self, job: &Workload, mut terms: Terms) -> Terms {
        const FARTHEST: f64 = 30.0;
        let log_factor: f64 = self.0.iter().map(|power| power.exponent * power.offset(job)).sum();
        terms[OVERHEADS..].iter_mut().for_each(|term| *term *= log_factor.clamp(-FARTHEST, FARTHEST).exp());
        terms
    }
}

impl Power {
    fn offset(&self, job: &Workload) -> f64 {
        self.knob.logarithm(job).map_or(0.0, |logarithm| logarithm - self.usual)
    }
}

impl Knob {
    fn logarithm(&self, job: &Workload) -> Option<f64> {
        let value = match self {
            Self::Rows => job.rows.0,
            Self::Features => f64::from(job.features),
            Self::Param(name) => job.method.params().get(name)?.number()?,
        };
        (value > 0.0).then(|| value.ln())
    }
}

/// The knobs that vary and that the algorithm's formula does not cover, those that most runs have first.
fn candidates(jobs: &[&Workload]) -> Vec<Power> {
    let mut seen: BTreeMap<Knob, Vec<f64>> = BTreeMap::new();
    for job in jobs {
        let has_formula = job.method.algorithm().is_some();
        let is_covered = |name: &str| has_formula && job.method.defaults().iter().any(|(known, _)| *known == name);
        let params = job.method.params().keys().filter(|name| !is_covered(name)).cloned().map(Knob::Param);
        for knob in [Knob::Rows, Knob::Features].into_iter().filter(|_| !has_formula).chain(params) {
            if let Some(logarithm) = knob.logarithm(job) {
                seen.entry(knob).or_default().push(logarithm);
            }
        }
    }
    let mut varying: Vec<_> = seen.into_iter().filter(|(_, values)| values.iter().any(|it| *it != values[0])).collect();
    varying.sort_by_key(|(_, values)| std::cmp::Reverse(values.len()));
    varying.truncate(MAX_KNOBS.min(jobs.len().saturating_sub(1) / RUNS_PER_KNOB));
    let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
    varying.into_iter().map(|(knob, values)| Power { knob, usual: mean(values), exponent: 0.0 }).collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}
