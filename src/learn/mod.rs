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

pub use calibration::{Calibration, Run};
pub use drift::find as find_drift;
pub use errors::{Accuracy, Miss, PredictedRun, interval, margin, sigma_of, spread};
pub use level::{after_own_runs, own_level};
pub use regression::Prior;
pub use residual::Residual;
pub use weights::{quantile, trust};

/// How many runs are worth keeping: older ones have faded to a thousandth.
pub const REMEMBERED: usize = 2000;
