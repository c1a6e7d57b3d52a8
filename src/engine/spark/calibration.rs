//! What the cost model asks of a cluster's observed runs. `feedback` answers.

use super::{Evidence, Work};
use crate::units::TimeRange;

pub trait SqlCalibration {
    /// `rows_sigma` is the part of the time's error that comes from uncertain row counts.
    fn predict(&self, work: &Work, query: QueryKey, rows_sigma: f64) -> Prediction;

    /// Factors on the estimated rows of a query's result and on their width, from what its own runs have counted.
    /// `is_firm` is set where the estimate rests on exact counts or on a sample.
    fn size_factors(&self, query: QueryKey, rows: f64, is_firm: bool) -> (f64, f64);
}

/// Equal for runs of one query, whatever its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueryKey {
    pub fingerprint: u64,
    /// An unknown operator leaves no trace in the fingerprint, which may then be that of a simpler query.
    pub has_unknown_operator: bool,
}

pub struct Prediction {
    pub time: TimeRange,
    pub evidence: Evidence,
    /// By term, a factor on its default cost. With them the work adds up to the expected time.
    pub factors: Vec<f64>,
}
