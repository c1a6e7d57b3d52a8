//! What a summary knows of one column, apart from its sampled rows.

use serde::{Deserialize, Serialize};

use super::distribution::{CdfStep, Distribution};
use super::limits::{Detail, MAX_COMMON_VALUES};
use super::widen::convert;
use crate::stats::cells::MAX_VALUE_BYTES;
use crate::stats::sketch::HyperLogLog;
use crate::stats::{Column, CountMin, SampleColumn, hash};
use crate::types::units::{Bytes, Rows};
use crate::types::{DataType, Field, Value};

/// A distinct count that reaches this share of the rows, or of the range, may equal it within the sketch's error.
const NEARLY_ALL: f64 = 0.985;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColumnSummary {
    pub field: Field,
    pub nulls: f64,
    /// Rows that are not null.
    pub values: f64,
    pub distinct: f64,
    /// The size of all values in memory.
    pub bytes: f64,
    /// The number of items in all arrays or maps.
    pub items: f64,
    pub disk_bytes: Option<f64>,
    pub block_span: Option<f64>,
    pub distribution: Distribution,
    /// `None` while the distribution is exact: the sketches then follow from it.
    pub sketches: Option<Sketches>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sketches {
    pub frequency: CountMin,
    pub distinct: HyperLogLog,
}

impl Sketches {
    pub fn new(detail: Detail) -> Self {
        Self { frequency: CountMin::new(detail.sketch_width), distinct: HyperLogLog::new(detail.registers) }
    }

    #[inline]
    pub fn add(&mut self, hash: u64, rows: u64) {
        self.frequency.add(hash, rows);
        self.distinct.add(hash);
    }
}

impl ColumnSummary {
    /// A column that a file lacks, with one value for all its rows.
    pub fn constant(field: Field, value: &Value, rows: f64) -> Self {
        let values = if value.is_null() { 0.0 } else { rows };
        Self {
            field,
            nulls: rows - values,
            values,
            distinct: values.min(1.0),
            bytes: values * value.to_string().len() as f64,
            items: 0.0,
            disk_bytes: Some(0.0),
            block_span: None,
            distribution: (values > 0.0).then(|| CdfStep::counted(value.clone(), values)).into_iter().collect(),
            sketches: None,
        }
    }

    pub fn is_exact(&self) -> bool {
        self.sketches.is_none()
    }

    /// Whether it has few enough values to keep the count of each.
    pub fn is_small(&self, detail: Detail) -> bool {
        self.distinct <= detail.exact_values as f64 && self.distribution.text_bytes() <= detail.exact_bytes()
    }

    pub fn average_bytes(&self) -> f64 {
        match &self.field.data_type {
            DataType::String | DataType::Binary => self.bytes / self.values.max(1.0),
            DataType::Unknown if self.values > 0.0 => self.bytes / self.values,
            nested if nested.is_nested() => self.bytes / self.values.max(1.0),
            fixed => fixed.default_width().0,
        }
    }

    /// The same column under a wider type.
    pub fn widened(&self, field: &Field) -> Self {
        let (from, to) = (&self.field.data_type, &field.data_type);
        let mut widened = Self { field: field.clone(), ..self.clone() };
        if from != to {
            let steps = self.distribution.steps().iter();
            widened.distribution =
                steps.map(|step| CdfStep { value: convert(&step.value, from, to), ..*step }).collect();
        }
        widened
    }

    /// The two columns must have the same type.
    pub fn merged(&self, other: &Self, detail: Detail) -> Self {
        let distribution: Distribution =
            [self, other].iter().flat_map(|part| part.distribution.steps()).cloned().collect();
        let mut merged = Self {
            field: self.field.clone(),
            nulls: self.nulls + other.nulls,
            values: self.values + other.values,
            distinct: distribution.steps().len() as f64,
            bytes: self.bytes + other.bytes,
            items: self.items + other.items,
            disk_bytes: self.disk_bytes.zip(other.disk_bytes).map(|(a, b)| a + b),
            block_span: None,
            distribution,
            sketches: None,
        };
        merged.block_span = merged.block_span_of([self, other]);
        if !self.is_exact() || !other.is_exact() {
            let (first, second) = (self.sketched(detail), other.sketched(detail));
            let distinct = first.distinct.merged(&second.distinct);
            // A part that was only a sample has more values than its sketch saw. The union is scaled up by the same ratio.
            let apart = self.distinct + other.distinct;
            let unseen = apart / (first.distinct.distinct() + second.distinct.distinct()).max(1.0);
            merged.distinct = (distinct.distinct() * unseen).min(apart).max(self.distinct.max(other.distinct));
            merged.sketches = Some(Sketches { frequency: first.frequency.merged(&second.frequency), distinct });
        }
        if !merged.is_exact() || !merged.is_small(detail) {
            merged.coarsen(detail.steps, detail);
        }
        merged
    }

    fn block_span_of(&self, parts: [&Self; 2]) -> Option<f64> {
        let range =
            |column: &Self| Some(column.distribution.max()?.as_number()? - column.distribution.min()?.as_number()?);
        let spanned = |part: &Self| {
            if part.values == 0.0 { Some(0.0) } else { Some(part.block_span? * range(part)? * part.values) }
        };
        let spanned = spanned(parts[0])? + spanned(parts[1])?;
        // The quotient is NaN if all values are equal, and `min` then gives 1.
        Some((spanned / (range(self)? * self.values)).min(1.0))
    }

    /// Gives up exact counts, and keeps a distribution of about so many steps.
    pub fn coarsen(&mut self, steps: usize, detail: Detail) {
        if self.is_exact() {
            self.sketches = Some(self.sketched(detail));
        }
        self.distribution = self.distribution.coarsened(steps);
    }

    pub fn sketched(&self, detail: Detail) -> Sketches {
        self.sketches.clone().unwrap_or_else(|| {
            let mut sketches = Sketches::new(detail);
            for step in self.distribution.steps() {
                sketches.add(hash::of_value(&step.value), step.equal.round() as u64);
            }
            sketches
        })
    }

    /// The column as estimators read it. `sampled` is its part of the uniform sample.
    pub fn to_column(&self, sampled: Option<&SampleColumn>, detail: Detail) -> Column {
        let distinct = self.best_distinct(sampled).round().min(self.values.ceil());
        let has_cut_text = |step: &CdfStep| matches!(&step.value, Value::Text(text) if text.len() > MAX_VALUE_BYTES);
        let is_listed = self.is_exact() && !self.distribution.steps().iter().any(has_cut_text);
        // A column with few, repeated values lists them all. Any other lists those above the average count.
        let is_few = distinct <= MAX_COMMON_VALUES as f64 && distinct < self.values;
        let usual = if is_few { 0.0 } else { self.values / distinct };
        let has_items = matches!(self.field.data_type, DataType::Array(_) | DataType::Map(..));
        Column {
            distinct: Some(Rows(distinct)),
            nulls: Some(Rows(self.nulls)),
            min: self.distribution.min(),
            max: self.distribution.max(),
            average_bytes: Some(Bytes(self.average_bytes())),
            average_items: has_items.then(|| self.items / self.values.max(1.0)),
            disk_bytes: self.disk_bytes.map(Bytes),
            block_span: self.block_span,
            most_common: self.distribution.most_common(usual),
            histogram: self.distribution.histogram(),
            sketch: Some(self.sketched(detail).frequency),
            exact_counts: is_listed.then(|| self.distribution.counts()),
            ..Column::new(&self.field.name, self.field.data_type.clone())
        }
    }

    /// The HyperLogLog estimate, corrected where the sample or the range gives the exact count.
    pub fn best_distinct(&self, sampled: Option<&SampleColumn>) -> f64 {
        if self.is_exact() {
            return self.distinct;
        }
        if let Some(sampled) = sampled {
            let hits = value_hits(sampled);
            let drawn: f64 = hits.iter().map(|(_, hits)| hits).sum();
            if drawn >= self.values {
                return hits.len() as f64;
            }
            if drawn == hits.len() as f64 && self.distinct >= NEARLY_ALL * self.values {
                return self.within_range(self.values);
            }
        }
        self.within_range(self.distinct)
    }

    /// Caps `distinct` at the size of the range, but only within the sketch's error: the table that a sampled file
    /// stands for may have a wider range than the file.
    fn within_range(&self, distinct: f64) -> f64 {
        let possible = match (self.distribution.min(), self.distribution.max()) {
            (Some(Value::Int(min)), Some(Value::Int(max))) if self.field.data_type.is_integer() => {
                max.abs_diff(min) as f64 + 1.0
            }
            (Some(Value::Date(min)), Some(Value::Date(max))) => f64::from(max.abs_diff(min)) + 1.0,
            _ => f64::INFINITY,
        };
        if possible >= NEARLY_ALL * distinct { distinct.min(possible) } else { distinct }
    }
}

/// Each sampled value but null, with the rows that hold it.
pub fn value_hits(sampled: &SampleColumn) -> Vec<(&Value, f64)> {
    let hits = sampled.dictionary.iter().zip(sampled.hits());
    hits.filter(|(value, _)| !value.is_null()).map(|(value, hits)| (value, hits as f64)).collect()
}
