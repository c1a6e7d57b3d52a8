//! Predicts how a configuration will perform from past runs, as AdaStorm and OrientStream do.
//!
//! Each figure is a formula of a few terms with fitted factors, times boosted trees on what the formula misses. The
//! user's own features enter through the trees.
//!
//! For example, if 4 executors of `parse` once carried 2,000 tuples a second, and none ever did better, the first guess
//! for 6 executors is 3,000. Saturated runs then correct that for what does not scale.

use crate::learn::{Calibration, Prior, Residual, Timing};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

const PRIOR: Prior = Prior { common: 1.0, each: 2.0, noise: 0.1 };
const FOLDS: usize = 5;
/// A run whose throughput was below this share of its rate was saturated, and shows its capacity. Others give only a
/// lower bound.
const SATURATED: f64 = 0.93;
/// A feature that moves the predictions by less than this is dropped.
const MIN_EFFECT: f64 = 0.03;
/// Capacity is learned as its inverse, in microseconds a tuple.
const MICROS: f64 = 1e6;

/// A way to run a topology.
#[derive(Clone, Debug, PartialEq)]
pub struct Configuration {
    pub rate_per_s: f64,
    pub workers: usize,
    /// The number of executors of each component.
    pub sizes: Vec<usize>,
    /// The features' values, in the order of the history's feature names.
    pub features: Vec<f64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RunMetrics {
    pub throughput_per_s: Option<f64>,
    pub latency_ms: Option<f64>,
    pub cpu: Option<f64>,
    pub memory_mb: Option<f64>,
}

pub type PastRun = (Configuration, RunMetrics);

pub struct LearnedModel {
    /// For each component whose size has varied: the highest throughput for each executor that any run reached.
    pub frontier: Vec<(usize, f64)>,
    /// The highest throughput of any run.
    max: f64,
    /// Each of these models is None if no run shows its figure.
    saturation: Option<Regressor>,
    latency: Option<Regressor>,
    cpu: Option<Regressor>,
    memory: Option<Regressor>,
}

struct Regressor {
    /// These scale the terms so that each explains a similar share of the average figure.
    weights: Vec<f64>,
    calibration: Calibration,
    residual: Residual,
    /// Whether each of the user's features is used.
    uses: Vec<bool>,
}

impl LearnedModel {
    /// `trials` must be oldest first, and not empty.
    pub fn fit(trials: &[&PastRun], cancel: &Cancel) -> Result<Self, Refusal> {
        let carried = |(run, seen): &PastRun| seen.throughput_per_s.unwrap_or(run.rate_per_s);
        let max = |of: &dyn Fn(&PastRun) -> f64| trials.iter().map(|trial| of(trial)).fold(f64::MIN_POSITIVE, f64::max);
        let first = &trials[0].0.sizes;
        let varied = (0..first.len()).filter(|&c| trials.iter().any(|(run, _)| run.sizes[c] != first[c]));
        let frontier = varied.map(|c| (c, max(&|trial| carried(trial) / trial.0.sizes[c] as f64))).collect();
        let bare = Self { frontier, max: max(&carried), saturation: None, latency: None, cpu: None, memory: None };

        let is_saturated = |trial: &PastRun| carried(trial) < SATURATED * trial.0.rate_per_s;
        let fit = |terms: fn(&Self, &Configuration) -> Vec<f64>, figure: &dyn Fn(&PastRun) -> Option<f64>, lead| {
            let shown = |trial: &&PastRun| figure(trial).filter(|figure| figure.is_normal());
            let runs: Vec<_> = trials.iter().filter_map(|it| Some((&it.0, terms(&bare, &it.0), shown(it)?))).collect();
            (!runs.is_empty()).then(|| Regressor::fit(&runs, lead, cancel)).transpose()
        };
        Ok(Self {
            saturation: fit(Self::saturation_terms, &|it| is_saturated(it).then(|| MICROS / carried(it)), 50.0)?,
            // A saturated run's latency reflects only the length of its queues, so it is left out.
            latency: fit(Self::latency_terms, &|it| it.1.latency_ms.filter(|_| !is_saturated(it)), 1.0)?,
            cpu: fit(Self::use_terms, &|it| it.1.cpu, 1.0)?,
            memory: fit(Self::use_terms, &|it| it.1.memory_mb, 1.0)?,
            ..bare
        })
    }

    /// The mean relative error of throughput or, where that was never seen, of latency, on runs left out of the fit.
    pub fn holdout_error(trials: &[&PastRun], cancel: &Cancel) -> Result<Option<f64>, Refusal> {
        let has_throughput = trials.iter().any(|(_, seen)| seen.throughput_per_s.is_some());
        let figure = |of: &RunMetrics| if has_throughput { of.throughput_per_s } else { of.latency_ms };
        let mut errors = Vec::new();
        for fold in 0..FOLDS {
            let part = |is_held: bool| trials.iter().enumerate().filter(move |(at, _)| (at % FOLDS == fold) == is_held);
            let model = Self::fit(&part(false).map(|(_, trial)| *trial).collect::<Vec<_>>(), cancel)?;
            let pairs = part(true).filter_map(|(_, (run, seen))| figure(seen).zip(figure(&model.predict(run))));
            errors.extend(pairs.filter(|(seen, _)| *seen > 0.0).map(|(seen, told)| (told - seen).abs() / seen));
        }
        Ok((!errors.is_empty()).then(|| errors.iter().sum::<f64>() / errors.len() as f64))
    }

    pub fn capacity_per_s(&self, run: &Configuration) -> f64 {
        let learned = self.saturation.as_ref().map(|it| MICROS / it.predict(run, &self.saturation_terms(run)));
        learned.unwrap_or_else(|| self.frontier_per_s(run))
    }

    pub fn predict(&self, run: &Configuration) -> RunMetrics {
        let of = |model: &Option<Regressor>, terms: Vec<f64>| model.as_ref().map(|model| model.predict(run, &terms));
        RunMetrics {
            throughput_per_s: Some(self.capacity_per_s(run).min(run.rate_per_s)),
            latency_ms: of(&self.latency, self.latency_terms(run)),
            cpu: of(&self.cpu, self.use_terms(run)),
            memory_mb: of(&self.memory, self.use_terms(run)),
        }
    }

    pub fn uses(&self, feature: usize) -> bool {
        [&self.saturation, &self.latency, &self.cpu, &self.memory]
            .into_iter()
            .flatten()
            .any(|model| model.uses[feature])
    }

    /// The capacity if every executor matches the best that its component has shown.
    fn frontier_per_s(&self, run: &Configuration) -> f64 {
        self.frontier.iter().map(|&(c, each)| each * run.sizes[c] as f64).reduce(f64::min).unwrap_or(self.max)
    }

    /// The terms of the time for a tuple: the slowest component, a constant, and the effects of workers and executors.
    fn saturation_terms(&self, run: &Configuration) -> Vec<f64> {
        let (workers, executors) = (run.workers as f64, run.sizes.iter().sum::<usize>() as f64);
        vec![MICROS / self.frontier_per_s(run), 1.0, workers, 1.0 / workers, executors]
    }

    fn latency_terms(&self, run: &Configuration) -> Vec<f64> {
        let queue = |&(c, each): &(usize, f64)| 1.0 / (1.0 - run.rate_per_s / (each * run.sizes[c] as f64)).max(0.02);
        [1.0, 1.0 - 1.0 / run.workers as f64].into_iter().chain(self.frontier.iter().map(queue)).collect()
    }

    fn use_terms(&self, run: &Configuration) -> Vec<f64> {
        let sizes = self.frontier.iter().map(|&(c, _)| run.sizes[c] as f64);
        [1.0, run.rate_per_s.min(self.frontier_per_s(run)), run.workers as f64].into_iter().chain(sizes).collect()
    }
}

impl Regressor {
    /// Fits runs given as a configuration, its terms and its figure. In the prior, the first term weighs `lead` times
    /// as much as another.
    fn fit(runs: &[(&Configuration, Vec<f64>, f64)], lead: f64, cancel: &Cancel) -> Result<Self, Refusal> {
        let (count, usual) = (runs[0].1.len(), runs.iter().map(|run| run.2).sum::<f64>());
        let weight = |term: usize| {
            let share = if term == 0 { lead } else { 1.0 } / (lead + (count - 1) as f64);
            Some(share * usual / runs.iter().map(|run| run.1[term]).sum::<f64>())
                .filter(|it| it.is_finite())
                .unwrap_or(0.0)
        };
        let weights: Vec<f64> = (0..count).map(weight).collect();
        let run = |(job, (_, terms, figure)): (u64, &(_, Vec<f64>, f64))| Timing {
            terms: weighted(terms, &weights),
            seconds: *figure,
            job,
        };
        let calibration = Calibration::fit(&(0..).zip(runs).map(run).collect::<Vec<_>>(), PRIOR, cancel)?;
        let trees = |uses: &[bool]| {
            let features: Vec<_> = runs.iter().map(|run| features(run.0, uses)).collect();
            Residual::fit(&features, calibration.held_out(), cancel)
        };

        let all = vec![true; runs[0].0.features.len()];
        let with_all = trees(&all)?;
        let uses: Vec<bool> = (0..all.len()).map(|feature| effect(&with_all, runs, feature) > MIN_EFFECT).collect();
        let residual = if uses == all { with_all } else { trees(&uses)? };
        Ok(Self { weights, calibration, residual, uses })
    }

    fn predict(&self, run: &Configuration, terms: &[f64]) -> f64 {
        self.calibration.seconds(&weighted(terms, &self.weights)) * self.residual.factor(&features(run, &self.uses))
    }
}

/// A feature's permutation importance: the mean change of the trees' factor when each run takes its value from another
/// run.
fn effect(trees: &Residual, runs: &[(&Configuration, Vec<f64>, f64)], feature: usize) -> f64 {
    let all = vec![true; runs[0].0.features.len()];
    let moves = runs.iter().enumerate().map(|(at, (run, ..))| {
        let mut swapped = (*run).clone();
        // The offset grows, so that no period in the history hides a feature.
        swapped.features[feature] = runs[(at + 1 + at * (at + 1) / 2) % runs.len()].0.features[feature];
        (trees.factor(&features(&swapped, &all)) / trees.factor(&features(run, &all))).ln().abs()
    });
    moves.sum::<f64>() / runs.len() as f64
}

fn features(run: &Configuration, uses: &[bool]) -> Vec<f64> {
    let own = run.features.iter().zip(uses).filter(|(_, is_used)| **is_used).map(|(value, _)| *value);
    [run.rate_per_s, run.workers as f64]
        .into_iter()
        .chain(run.sizes.iter().map(|&size| size as f64))
        .chain(own)
        .collect()
}

fn weighted(terms: &[f64], weights: &[f64]) -> Vec<f64> {
    terms.iter().zip(weights).map(|(term, weight)| term * weight).collect()
}
