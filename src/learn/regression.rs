//! The most probable factors of a sum of terms, given runs whose times have relative errors with heavy tails.
//!
//! A factor is `exp(common + own)`: positive by construction, and 1 without evidence. The first few runs move `common`,
//! the speed of the whole machine, and only many runs tell the terms apart. The errors follow Student's t, so the pull
//! of a run shrinks again once it is far off. The fit is Gauss-Newton with reweighting.

use super::weights::quantile;

/// What is believed before any run, as standard deviations of logarithms.
#[derive(Clone, Copy, Debug)]
pub struct Prior {
    /// The sigma of the machine's speed against the defaults.
    pub common: f64,
    /// The sigma of one term's factor, beyond that.
    pub each: f64,
    /// The sigma of a run's time around a well-fitted formula.
    pub noise: f64,
}

impl Prior {
    /// Narrowed, so that runs move the factors only so far as they are to be trusted, from 0 to 1.
    pub fn tempered(self, trust: f64) -> Self {
        Self { common: self.common * trust, each: self.each * trust, ..self }
    }
}

/// A run in the form that the fit reads.
pub struct Point {
    /// The terms that are not zero, by rising index. Never empty.
    pub terms: Vec<(usize, f64)>,
    pub log_seconds: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Factors {
    common: f64,
    own: Vec<f64>,
}

const DEGREES_OF_FREEDOM: f64 = 4.0;
/// How many runs the prior's noise is worth.
const NOISE_PRIOR_RUNS: f64 = 10.0;
const MAX_STEPS: usize = 40;
const CONVERGED: f64 = 1e-3;

impl Factors {
    pub fn of(&self, term: usize) -> f64 {
        (self.common + self.own.get(term).unwrap_or(&0.0)).exp()
    }

    pub fn error(&self, point: &Point) -> f64 {
        point.log_seconds - point.terms.iter().map(|&(term, seconds)| self.of(term) * seconds).sum::<f64>().ln()
    }

    /// Fits points, each with its weight.
    pub fn fit(points: &[(&Point, f64)], prior: Prior) -> Self {
        let terms = points.iter().filter_map(|(point, _)| point.terms.last()).map(|(term, _)| term + 1).max();
        let mut factors = Self { common: starting_speed(points, prior), own: vec![0.0; terms.unwrap_or(0)] };
        let mut variance = prior.noise.powi(2);
        for _ in 0..MAX_STEPS {
            if factors.improve(points, prior, &mut variance) < CONVERGED {
                break;
            }
        }
        factors
    }

    /// Takes one step, updates the noise's variance, and returns the step's length.
    fn improve(&mut self, points: &[(&Point, f64)], prior: Prior, variance: &mut f64) -> f64 {
        let common = self.own.len();
        let mut system = System::new(common + 1);
        system.add(&[(common, 1.0)], -self.common, prior.common.powi(-2));
        for (term, own) in self.own.iter().enumerate() {
            // Gauss-Newton leaves out a curvature of about this size, and would overshoot without it.
            let damping = 1.0 + own.abs();
            system.add(&[(term, 1.0)], -own / damping, damping * prior.each.powi(-2));
        }

        let factors: Vec<f64> = (0..common).map(|term| self.of(term)).collect();
        let (mut squares, mut runs) = (NOISE_PRIOR_RUNS * prior.noise.powi(2), NOISE_PRIOR_RUNS);
        let mut slopes = Vec::new();
        for (point, weight) in points {
            let predicted: f64 = point.terms.iter().map(|&(term, seconds)| factors[term] * seconds).sum();
            let error = point.log_seconds - predicted.ln();
            let trust = (DEGREES_OF_FREEDOM + 1.0) / (DEGREES_OF_FREEDOM + error * error / *variance);
            slopes.clear();
            slopes.extend(point.terms.iter().map(|&(term, seconds)| (term, factors[term] * seconds / predicted)));
            slopes.push((common, 1.0));
            system.add(&slopes, error, weight * trust / *variance);
            squares += weight * trust * error * error;
            runs += weight;
        }
        *variance = squares / runs;

        let step = system.solve();
        let length = step.iter().fold(0.0, |longest, part| part.abs().max(longest));
        for (value, part) in self.own.iter_mut().chain([&mut self.common]).zip(step) {
            *value += part / length.max(1.0);
        }
        length
    }
}

/// The loss has two local minima, "the runs are right" and "they are outliers". The fit starts in the lower one.
fn starting_speed(points: &[(&Point, f64)], prior: Prior) -> f64 {
    let defaults = Factors::default();
    let errors: Vec<(f64, f64)> = points.iter().map(|(point, weight)| (defaults.error(point), *weight)).collect();
    let loss = |speed: f64| {
        let surprise = |error: f64| (((error - speed) / prior.noise).powi(2) / DEGREES_OF_FREEDOM).ln_1p();
        let of_runs: f64 = errors.iter().map(|&(error, weight)| weight * surprise(error)).sum();
        of_runs * (DEGREES_OF_FREEDOM + 1.0) + (speed / prior.common).powi(2)
    };
    let quartiles = [0.5, 0.25, 0.75].map(|share| quantile(errors.iter().copied(), share));
    quartiles.into_iter().chain([0.0]).min_by(|a, b| loss(*a).total_cmp(&loss(*b))).unwrap_or(0.0)
}

/// The normal equations of weighted least squares. The priors keep them positive definite.
struct System {
    /// The lower triangle, row by row.
    matrix: Vec<Vec<f64>>,
    right: Vec<f64>,
}

impl System {
    fn new(size: usize) -> Self {
        Self { matrix: (1..=size).map(|length| vec![0.0; length]).collect(), right: vec![0.0; size] }
    }

    /// Adds the equation `slopes · x = target`, its slopes by rising index.
    fn add(&mut self, slopes: &[(usize, f64)], target: f64, weight: f64) {
        for (count, &(row, slope)) in slopes.iter().enumerate() {
            self.right[row] += weight * slope * target;
            for &(column, other) in &slopes[..=count] {
                self.matrix[row][column] += weight * slope * other;
            }
        }
    }

    /// Solves them by Cholesky's decomposition.
    fn solve(self) -> Vec<f64> {
        let Self { matrix: mut lower, right: mut x } = self;
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        for row in 0..x.len() {
            for column in 0..=row {
                let rest = lower[row][column] - dot(&lower[row][..column], &lower[column][..column]);
                lower[row][column] = if column == row { rest.sqrt() } else { rest / lower[column][column] };
            }
            x[row] = (x[row] - dot(&lower[row][..row], &x[..row])) / lower[row][row];
        }
        for row in (0..x.len()).rev() {
            x[row] /= lower[row][row];
            for column in 0..row {
                x[column] -= lower[row][column] * x[row];
            }
        }
        x
    }
}
