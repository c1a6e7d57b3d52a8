//! Rows kept from a table, on which the estimators run a query.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::packed::Packed;
use crate::types::Value;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Samples {
    /// Every row had the same chance. A small table is here whole, at rate 1.
    pub uniform: Sample,
    /// Empty for a table that is kept whole.
    pub by_key: Vec<KeySample>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    /// The chance that a row of the table is here.
    pub rate: f64,
    pub rows: usize,
    /// In the table's order; `None` for a column that was left out. Estimators read them through [`Self::column`].
    pub columns: Vec<Option<SampleColumn>>,
    /// Takes the place of `columns` in a [packed](super::Table::packed) table.
    #[serde(skip)]
    pub(super) packed: Vec<Option<Packed>>,
}

/// Dictionary-coded, so that a predicate runs once for each distinct value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SampleColumn {
    /// The distinct values, rising; null, if any, is first.
    #[serde(with = "super::packing::rising")]
    pub dictionary: Arc<[Value]>,
    /// For each row, its value's index.
    #[serde(with = "super::packing::planes")]
    pub codes: Arc<[u32]>,
}

/// All rows whose key is not null and has a [`Value::key_fraction`] under the sample's rate.
///
/// All tables share the hash, so the key samples of two tables hold the same keys up to the lower rate, and join.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeySample {
    pub column: usize,
    pub sample: Sample,
}

impl Samples {
    /// Removes a column's values from every sample.
    pub fn leave_out(&mut self, column: usize) {
        self.by_key.retain(|keyed| keyed.column != column);
        for sample in self.by_key.iter_mut().map(|keyed| &mut keyed.sample).chain([&mut self.uniform]) {
            sample.columns.get_mut(column).and_then(Option::take);
            sample.packed.get_mut(column).and_then(Option::take);
        }
    }
}

impl Sample {
    pub fn new(rate: f64, rows: usize, columns: Vec<Option<SampleColumn>>) -> Self {
        Self { rate, rows, columns, packed: Vec::new() }
    }

    /// These rows, in this order, as a sample of another rate.
    pub(super) fn subset(&self, rows: &[usize], rate: f64) -> Self {
        let columns = self.columns.iter().map(|column| Some(column.as_ref()?.subset(rows))).collect();
        Self::new(rate, rows.len(), columns)
    }

    /// The rows of both. A column that either leaves out is left out.
    pub(super) fn followed_by(&self, other: &Self) -> Self {
        let columns = self.columns.iter().zip(&other.columns);
        let columns = columns.map(|(first, second)| Some(first.as_ref()?.followed_by(second.as_ref()?)));
        Self::new(self.rate.min(other.rate), self.rows + other.rows, columns.collect())
    }
}

impl SampleColumn {
    pub fn from_rows(values: &[Value]) -> Self {
        let mut rising: Vec<(&Value, usize)> = values.iter().zip(0..).collect();
        rising.sort_by(|a, b| a.0.cmp(b.0));
        let (mut dictionary, mut codes) = (Vec::new(), vec![0; values.len()]);
        for equal in rising.chunk_by(|a, b| a.0 == b.0) {
            equal.iter().for_each(|&(_, row)| codes[row] = dictionary.len() as u32);
            dictionary.push(equal[0].0.clone());
        }
        Self { dictionary: dictionary.into(), codes: codes.into() }
    }

    pub(super) fn repeating(value: Value, rows: usize) -> Self {
        Self { dictionary: (rows > 0).then_some(value).into_iter().collect(), codes: vec![0; rows].into() }
    }

    /// How many rows hold each value of the dictionary.
    pub fn hits(&self) -> Vec<usize> {
        let mut hits = vec![0; self.dictionary.len()];
        self.codes.iter().for_each(|&code| hits[code as usize] += 1);
        hits
    }

    pub(super) fn converted(&self, convert: impl Fn(&Value) -> Value) -> Self {
        let entries = Self::from_rows(&self.dictionary.iter().map(convert).collect::<Vec<_>>());
        let codes = self.codes.iter().map(|&code| entries.codes[code as usize]).collect();
        Self { dictionary: entries.dictionary, codes }
    }

    fn subset(&self, rows: &[usize]) -> Self {
        let mut is_used = vec![false; self.dictionary.len()];
        rows.iter().for_each(|&row| is_used[self.codes[row] as usize] = true);
        let (mut dictionary, mut new_codes) = (Vec::new(), Vec::new());
        for (value, is_used) in self.dictionary.iter().zip(is_used) {
            new_codes.push(dictionary.len() as u32);
            dictionary.extend(is_used.then(|| value.clone()));
        }
        let codes = rows.iter().map(|&row| new_codes[self.codes[row] as usize]).collect();
        Self { dictionary: dictionary.into(), codes }
    }

    fn followed_by(&self, other: &Self) -> Self {
        let entries = Self::from_rows(&[&self.dictionary[..], &other.dictionary[..]].concat());
        let (first, second) = entries.codes.split_at(self.dictionary.len());
        let codes = self.codes.iter().map(|&code| first[code as usize]);
        let codes = codes.chain(other.codes.iter().map(|&code| second[code as usize])).collect();
        Self { dictionary: entries.dictionary, codes }
    }
}
