//! Corrects a formula of run time with observed runs. It knows nothing of what the formula describes.
//!
//! Three steps, each on what the one before has left: [`Calibration`] fits a factor to each term, [`Residual`] fits
//! boosted trees, and [`own_level`] follows the earlier runs of the very same job. Errors are logarithms of actual over
//! predicted time, and every list of runs is oldest first.

mod calibration;
mod drift;
mod errors;
mod level;
mod regression;
mod residual;
#[cfg(test)]
mod tests;
mod trees;
mod weights;

pub use calibration::{Calibration, Timing};
pub use drift::find as find_drift;
pub use errors::{Accuracy, Miss, PredictedRun, interval, margin, sigma, sigma_of};
pub use level::{after_own_runs, own_level};
pub use regression::Prior;
pub use residual::Residual;
pub use weights::{quantile, trust};

/// How many runs are kept. An older one would have a thousandth of the weight of the newest.
pub const REMEMBERED: usize = 2000;
