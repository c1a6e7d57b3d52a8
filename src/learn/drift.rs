//! Notices that a machine has become faster or slower, well before the runs of the old one have faded.

use std::collections::BTreeSet;

use super::weights::{fading, quantile};

/// From run `at` on, errors are greater by `shift`.
pub struct Change {
    pub at: usize,
    pub shift: f64,
}

/// The threshold in standard deviations. It is high because the best of many splits is tested. Four runs in a row can
/// reach it.
const SIGNIFICANT: f64 = 3.2;
/// Smaller changes are left to fading.
const MIN_RATIO: f64 = 1.25;
/// One or two new jobs that the formula gets wrong say nothing about the machine.
const MIN_JOBS: usize = 3;

/// The clearest step in a series of errors, by Pettitt's rank test, which is robust to outliers.
pub fn find(errors: &[f64], jobs: &[u64]) -> Option<Change> {
    let mut sorted = errors.to_vec();
    sorted.sort_by(f64::total_cmp);
    let count = errors.len() as f64;
    let (mut sum, mut clearest) = (0.0, (SIGNIFICANT, None));
    for (before, error) in (1..errors.len()).zip(errors) {
        let below = sorted.partition_point(|other| other < error);
        let above = errors.len() - sorted.partition_point(|other| other <= error);
        sum += below as f64 - above as f64;
        let deviations = sum.abs() / (before as f64 * (count - before as f64) * (count + 1.0) / 3.0).sqrt();
        if deviations > clearest.0 {
            clearest = (deviations, Some(before));
        }
    }
    let at = clearest.1?;

    let median = |errors: &[f64], jobs: &[u64]| quantile(errors.iter().copied().zip(fading(jobs)), 0.5);
    let distinct = |jobs: &[u64]| jobs.iter().collect::<BTreeSet<_>>().len();
    let shift = median(&errors[at..], &jobs[at..]) - median(&errors[..at], &jobs[..at]);
    let is_broad = distinct(&jobs[at..]) >= distinct(&jobs[..at]).min(MIN_JOBS);
    (is_broad && shift.abs() >= MIN_RATIO.ln()).then_some(Change { at, shift })
}
