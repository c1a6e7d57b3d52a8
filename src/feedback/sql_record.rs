//! An observed run of a query, as it is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::spark::{ObservedWork, QueryKey, Term};
use crate::types::units::{Bytes, Rows, Seconds};

/// What was measured of a run.
#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub seconds: Seconds,
    pub rows: Option<Rows>,
    pub output_bytes: Option<Bytes>,
    pub input_rows: Option<Rows>,
    pub shuffle_rows: Option<Rows>,
}

/// A run whose counters are off by more than this factor did other work than the model counted.
const MAX_COUNTER_ERROR: f64 = 4.0;
/// Fewer rows than these take too little time to matter.
const NEGLIGIBLE_ROWS: f64 = 1e6;

fn contradicts(counted: Option<Rows>, predicted: Rows) -> bool {
    let ratio = |counted: Rows| counted.0.max(NEGLIGIBLE_ROWS) / predicted.0.max(NEGLIGIBLE_ROWS);
    counted.is_some_and(|counted| ratio(counted).ln().abs() > MAX_COUNTER_ERROR.ln())
}

/// A run, with the work that the statistics and the cluster of its moment implied. It holds no SQL and no data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SqlRecord {
    /// Equal for runs of one query, whatever its parameters.
    fingerprint: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_unknown_operator: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    operators: Option<u64>,
    /// Set where the work rests on a guess, so that the run must not calibrate the cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_guess: bool,
    /// Amounts by the names of their terms, so that later versions may change the terms and their costs.
    work: BTreeMap<String, f64>,
    /// What was assumed of the cluster's CPU. `None` in records that predate it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) cpu_factor: Option<f64>,
    pub(super) seconds: Seconds,
    pub(super) rows: Option<Counted>,
    /// The width of a row of the result.
    pub(super) width: Option<Counted>,
}

/// A figure that was measured, beside its estimate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Counted {
    pub actual: f64,
    pub estimated: f64,
}

impl SqlRecord {
    pub fn new(observed: ObservedWork, measurement: Measurement) -> Self {
        let ObservedWork { query, work, is_guess, rows, width, metrics, cpu_factor } = observed;
        let is_guess = is_guess
            || contradicts(measurement.input_rows, metrics.input_rows)
            || contradicts(measurement.shuffle_rows, metrics.shuffle_rows);
        let actual_rows = measurement.rows.unwrap_or(rows).0.max(1.0);
        Self {
            fingerprint: query.fingerprint,
            has_unknown_operator: query.has_unknown_operator,
            operators: query.operators,
            is_guess,
            work: work.amounts().map(|(term, amount)| (term.name().to_owned(), amount)).collect(),
            cpu_factor,
            seconds: measurement.seconds,
            rows: measurement.rows.map(|actual| Counted { actual: actual.0, estimated: rows.0 }),
            width: measurement.output_bytes.map(|bytes| Counted { actual: bytes.0 / actual_rows, estimated: width.0 }),
        }
    }

    pub(super) fn query(&self) -> QueryKey {
        QueryKey {
            fingerprint: self.fingerprint,
            has_unknown_operator: self.has_unknown_operator,
            operators: self.operators,
        }
    }

    /// Under the default costs, in the order of [`Term::ALL`].
    pub(super) fn seconds_by_term(&self) -> Vec<f64> {
        Term::ALL.iter().map(|term| self.work.get(term.name()).unwrap_or(&0.0) * term.default_seconds()).collect()
    }
}
