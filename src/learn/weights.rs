//! How much each run counts, and which runs are held out together.

use std::collections::{BTreeMap, BTreeSet};

/// The half-life of a run's weight. It is counted in runs, so that a quiet cluster keeps what it has learned.
const HALF_LIFE: f64 = 200.0;
/// With fewer different jobs than this, a cold start or a wrong size is as likely as a slow machine.
const ENOUGH_JOBS: f64 = 4.0;
/// A job's further run rules out a cold start, but not a wrong size.
const JOBS_PER_REPEAT: f64 = 1.0 / 3.0;

/// How far runs, each given by its job, can be trusted to show their machine's speed: above 0, and 1 once they are
/// enough.
pub fn trust(runs: impl IntoIterator<Item = u64>) -> f64 {
    let runs = Vec::from_iter(runs);
    let jobs = BTreeSet::from_iter(&runs).len();
    (jobs as f64 + JOBS_PER_REPEAT * (runs.len() - jobs) as f64).clamp(1.0, ENOUGH_JOBS) / ENOUGH_JOBS
}

/// For each run, given by its job, a weight that falls with the number of runs since.
///
/// Repeats of a job share the formula's error for that job, so all of them together count as two runs at most.
pub fn fading(jobs: &[u64]) -> Vec<f64> {
    let faded = |index: usize| 0.5f64.powf((jobs.len() - 1 - index) as f64 / HALF_LIFE);
    let mut total_and_newest = BTreeMap::<u64, (f64, f64)>::new();
    for (index, job) in jobs.iter().enumerate() {
        let (total, newest) = total_and_newest.entry(*job).or_default();
        (*total, *newest) = (*total + faded(index), faded(index));
    }
    let weight = |(index, job): (usize, &u64)| {
        let (total, newest) = total_and_newest[job];
        faded(index) * 2.0 / (1.0 + total / newest.max(f64::MIN_POSITIVE))
    };
    jobs.iter().enumerate().map(weight).collect()
}

/// Deals the jobs to `count` folds in turn, so that no job is tested on a model that has seen one of its repeats.
pub fn folds(jobs: impl IntoIterator<Item = u64>, count: usize) -> Vec<usize> {
    let mut dealt = BTreeMap::new();
    let fold = |job| {
        let next = dealt.len() % count;
        *dealt.entry(job).or_insert(next)
    };
    jobs.into_iter().map(fold).collect()
}

/// The least value that `share` of the weight does not exceed, of (value, weight) pairs; 0 of none.
pub fn quantile(weighted: impl IntoIterator<Item = (f64, f64)>, share: f64) -> f64 {
    let mut sorted: Vec<(f64, f64)> = weighted.into_iter().filter(|(_, weight)| *weight > 0.0).collect();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut remaining = share * sorted.iter().map(|(_, weight)| weight).sum::<f64>();
    let reached = sorted.iter().find(|(_, weight)| {
        remaining -= weight;
        remaining <= 0.0
    });
    reached.or(sorted.last()).map_or(0.0, |(value, _)| *value)
}
