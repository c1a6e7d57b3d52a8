//! Chooses a configuration by what a model of the topology's past runs predicts for it.

use super::Goal;
use super::learned::{Configuration, LearnedModel, PastRun, RunMetrics};
use super::load::Load;
use super::sizer::Sizer;
use crate::types::refusal::Refusal;

/// With fewer runs than this, or with more components than `MAX_COMPONENTS`, the queueing model is the better guess.
pub const MIN_RUNS: usize = 8;
const MAX_COMPONENTS: usize = 200;
/// Only this many of the newest runs are used.
const MAX_RUNS: usize = 1000;
const MAX_SETTINGS: usize = 40;
/// Generated candidates are these multiples of the sizes that would just carry the rate at the best throughput seen.
const MARGINS: [f64; 10] = [1.0, 1.05, 1.1, 1.2, 1.35, 1.5, 2.0, 3.0, 5.0, 8.0];
/// Measured throughput is noisy, so a capacity this near to the rate meets it.
const NEAR_ENOUGH: f64 = 0.99;

/// A topology's past runs, and the configurations to choose among.
#[derive(Default)]
pub struct History {
    pub features: Vec<String>,
    /// The past runs, oldest first.
    pub trials: Vec<PastRun>,
    /// If this is empty, candidates are generated. A rate of 0 stands for the topology's own rate.
    pub candidates: Vec<Configuration>,
}

pub struct Choice {
    pub configuration: Configuration,
    pub predicted: RunMetrics,
    pub capacity_per_s: f64,
    /// Whether it is predicted to meet the rate and the limits. If not, no candidate does, and this one has the most
    /// capacity.
    pub meets_goal: bool,
    pub features_used: Vec<String>,
    pub holdout_error: Option<f64>,
}

impl History {
    /// Returns the best candidate, or None if the history is too short or no candidate fits the cluster.
    pub fn choose(&self, load: &Load, sizer: &Sizer) -> Result<Option<Choice>, Refusal> {
        if self.trials.len() < MIN_RUNS || load.service.len() > MAX_COMPONENTS {
            return Ok(None);
        }
        let trials: Vec<&PastRun> = self.trials[self.trials.len().saturating_sub(MAX_RUNS)..].iter().collect();
        let model = LearnedModel::fit(&trials, sizer.cancel)?;
        let candidates =
            if self.candidates.is_empty() { generated(load, &model, &trials) } else { self.candidates.clone() };
        let mut choices = Vec::new();
        for mut configuration in candidates {
            sizer.cancel.check()?;
            let min_workers = sizer.workers_for(&load.with_sizes(&configuration.sizes)?);
            if min_workers.is_none_or(|min| min > configuration.workers) {
                continue;
            }
            if configuration.rate_per_s == 0.0 {
                configuration.rate_per_s = load.rate();
            }
            let (predicted, capacity_per_s) = (model.predict(&configuration), model.capacity_per_s(&configuration));
            let usable = capacity_per_s * sizer.scaling.target_utilization.unwrap_or(1.0);
            let is_quick = predicted.latency_ms.zip(sizer.max_latency_ms).is_none_or(|(ms, max)| ms <= max);
            let meets_goal = is_quick && usable >= NEAR_ENOUGH * configuration.rate_per_s;
            let (features_used, holdout_error) = (Vec::new(), None);
            choices.push(Choice { configuration, predicted, capacity_per_s, meets_goal, features_used, holdout_error });
        }
        let rank = |choice: &Choice| choice.rank(sizer.scaling.goal);
        let best = choices.into_iter().reduce(|best, next| if rank(&next) < rank(&best) { next } else { best });
        let Some(best) = best else { return Ok(None) };
        let used = self.features.iter().enumerate().filter(|(feature, _)| model.uses(*feature));
        let features_used = used.map(|(_, name)| name.clone()).collect();
        Ok(Some(Choice { features_used, holdout_error: LearnedModel::holdout_error(&trials, sizer.cancel)?, ..best }))
    }
}

impl Choice {
    /// A sort key, where lower is better. Predictions are compared in steps of 2%, so that noise does not justify more
    /// executors.
    fn rank(&self, goal: Goal) -> (bool, f64, usize, usize, f64) {
        let coarse = |figure: f64| (figure.ln() * 50.0).round();
        let aim = match goal {
            _ if !self.meets_goal => -coarse(self.capacity_per_s),
            Goal::FewestResources => 0.0,
            Goal::MaxThroughput => -coarse(self.capacity_per_s),
            Goal::MinLatency => self.predicted.latency_ms.map_or(-coarse(self.capacity_per_s), coarse),
        };
        let Configuration { workers, sizes, .. } = &self.configuration;
        (!self.meets_goal, aim, sizes.iter().sum(), *workers, -self.capacity_per_s)
    }
}

/// Generates candidates: the past configurations, and sizes in proportion to the rate for each recent choice of workers
/// and features.
fn generated(load: &Load, model: &LearnedModel, trials: &[&PastRun]) -> Vec<Configuration> {
    let components = &load.topology.components;
    let past = || trials.iter().rev().map(|(run, _)| Configuration { rate_per_s: 0.0, ..run.clone() });
    let mut settings: Vec<Configuration> = Vec::new();
    for run in past() {
        let is_new = settings.iter().all(|known| (known.workers, &known.features) != (run.workers, &run.features));
        settings.extend((is_new && settings.len() < MAX_SETTINGS).then_some(run));
    }
    let in_proportion = |setting: &Configuration, margin: f64| {
        let mut run = setting.clone();
        for &(c, each) in &model.frontier {
            run.sizes[c] = ((load.rate() * margin * NEAR_ENOUGH / each).ceil() as usize).clamp(1, components[c].tasks);
        }
        run
    };
    let proportional = settings.iter().flat_map(|setting| MARGINS.map(|margin| in_proportion(setting, margin)));
    let is_possible = |run: &Configuration| run.sizes.iter().zip(components).all(|(size, it)| *size <= it.tasks);
    past().chain(proportional).filter(is_possible).collect()
}
