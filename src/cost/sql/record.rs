//! An observed run of a query, as it is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::staged::{Term, Work};
use crate::learn::Run;
use crate::units::{Bytes, Rows, Seconds};

/// What was measured of a run.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub seconds: Seconds,
    pub rows: Option<Rows>,
    pub output_bytes: Option<Bytes>,
}

/// A run, with the work that the statistics and the cluster of its moment implied. It holds no SQL and no data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SqlRecord {
    /// Equal for runs of one query, whatever its parameters.
    pub(super) fingerprint: u64,
    /// Amounts by the names of their terms, so that later versions may change the terms and their costs.
    work: BTreeMap<String, f64>,
    seconds: Seconds,
    pub(super) rows: Option<Counted>,
    /// Of a row of the result.
    pub(super) width: Option<Counted>,
}

/// A figure that was measured, beside its estimate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Counted {
    pub actual: f64,
    pub estimated: f64,
}

impl SqlRecord {
    /// `rows` and `width` are the estimates of the result.
    pub(super) fn new(fingerprint: u64, work: &Work, rows: Rows, width: Bytes, outcome: Outcome) -> Self {
        let actual_rows = outcome.rows.unwrap_or(rows).0.max(1.0);
        Self {
            fingerprint,
            work: work.amounts().map(|(term, amount)| (term.name().to_owned(), amount)).collect(),
            seconds: outcome.seconds,
            rows: outcome.rows.map(|actual| Counted { actual: actual.0, estimated: rows.0 }),
            width: outcome.output_bytes.map(|bytes| Counted { actual: bytes.0 / actual_rows, estimated: width.0 }),
        }
    }

    pub(super) fn to_run(&self) -> Run {
        let seconds = |term: &Term| self.work.get(term.name()).unwrap_or(&0.0) * term.default_seconds();
        Run { terms: Term::ALL.iter().map(seconds).collect(), seconds: self.seconds.0, job: self.fingerprint }
    }
}
