//! Rows kept from a table, on which the estimators run a query.

use std::sync::Arc;

use super::Value;

#[derive(Clone, Debug)]
pub struct Samples {
    /// Every row had the same chance. A small table is here whole, at rate 1.
    pub uniform: Sample,
    /// None for a table that is kept whole.
    pub by_key: Vec<KeySample>,
}

#[derive(Clone, Debug)]
pub struct Sample {
    /// The chance that a row of the table is here.
    pub rate: f64,
    pub rows: usize,
    /// In the table's order; `None` for a column that was left out to save space.
    pub columns: Vec<Option<SampleColumn>>,
}

/// Dictionary-coded, so that a predicate runs once for each distinct value.
#[derive(Clone, Debug)]
pub struct SampleColumn {
    /// The distinct values, rising; null, if any, is first.
    pub dictionary: Arc<[Value]>,
    /// For each row, its value's index.
    pub codes: Arc<[u32]>,
}

/// All rows whose key is not null and has a [`Value::key_fraction`] under the sample's rate.
///
/// All tables share the hash, so the key samples of two tables hold the same keys up to the lower rate, and join.
#[derive(Clone, Debug)]
pub struct KeySample {
    pub column: usize,
    pub sample: Sample,
}
