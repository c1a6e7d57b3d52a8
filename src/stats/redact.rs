//! A table's statistics without the value of any one row, for readers who may not see the data.
//!
//! Only values that many rows share are kept. Of 1,000 salaries from 31,240 to 987,654, a reader gets a histogram such
//! as 30,000, 35,000, ..., 90,000: each bound is the roundest number in a stretch of many rows, and the outer bounds
//! continue the inner ones, so the top salary has no effect on them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Column, Table, ValueCount};
use crate::types::Value;
use crate::types::units::{Bytes, Rows};

/// A value is common if this many rows hold it. Any other value is rare, and could identify a row.
pub const MIN_COMMON_ROWS: f64 = 20.0;
const MAX_BUCKETS: usize = 128;
/// Rounding moves a bound within a stretch around it. Buckets keep their height only if they are much longer than that.
const MIN_STRETCHES_PER_BUCKET: usize = 4;
const MAX_STRETCHES_PER_BUCKET: f64 = 16.0;
/// A small table gets this many buckets even if they are short.
const MIN_BUCKETS: usize = 4;
/// The size of a tiny table would give away the length of its values, so it is rounded up to a multiple of this.
const PAGE_BYTES: f64 = 4096.0;

impl Table {
    /// These statistics without sampled rows, sketches and rare values.
    pub fn redacted(&self) -> Self {
        let rows = self.rows.unwrap_or_default();
        let inflation = self.measured_rows.map_or(1.0, |measured| (rows / measured.max(Rows(1.0))).max(1.0));
        let is_tiny = self.rows.is_some() && !is_common(rows.0, inflation);
        let pages = |size: Bytes| Bytes((size.0 / PAGE_BYTES).ceil() * PAGE_BYTES);
        let columns = self.columns.iter().map(|column| Arc::new(column.unpacked().redacted(self.rows, inflation)));
        Self {
            size: self.size.map(|size| if is_tiny { pages(size / inflation) * inflation } else { size }),
            columns: columns.collect(),
            samples: None,
            ..self.clone()
        }
    }
}

/// `inflation` is the factor by which the count of `rows` was scaled up from rows that were really read.
pub(super) fn is_common(rows: f64, inflation: f64) -> bool {
    (rows / inflation).round() >= MIN_COMMON_ROWS
}

impl Column {
    fn redacted(&self, rows: Option<Rows>, inflation: f64) -> Self {
        let values = rows.map_or(0.0, |rows| (rows - self.nulls.unwrap_or_default()).0);
        let blank = Self { scale: self.scale, ..Self::new(&self.name, self.data_type.clone()) };
        if rows.is_some() && !is_common(values, inflation) {
            let has_many_rows = rows.is_some_and(|rows| is_common(rows.0, inflation));
            let distinct = self.distinct.map(|distinct| distinct.max(Rows(1.0)));
            return Self { distinct, nulls: self.nulls.filter(|_| has_many_rows), ..blank };
        }
        let is_shared = |count: &&ValueCount| is_common(count.rows.0, inflation);
        let counted = self.exact_counts.iter().flatten().chain(&self.most_common);
        let mut common: BTreeSet<&Value> = counted.filter(is_shared).map(|count| &count.value).collect();
        common.extend(self.min.iter().filter(|_| rows.is_some() && self.min == self.max));
        let [min, max] = [&self.min, &self.max].map(|end| end.clone().filter(|end| common.contains(end)));

        let ends: Vec<Value> = self.min.iter().zip(&self.max).flat_map(|(min, max)| [min, max]).cloned().collect();
        let bounds = if self.histogram.is_empty() { &ends } else { &self.histogram };
        let mut histogram = if bounds.iter().all(|bound| common.contains(bound)) {
            self.histogram.clone()
        } else {
            rounded_histogram(bounds, values / inflation, MIN_STRETCHES_PER_BUCKET)
        };
        for bound in &mut histogram {
            let ends = [min.as_ref().filter(|min| **min > *bound), max.as_ref().filter(|max| **max < *bound)];
            if let Some(end) = ends.into_iter().flatten().next() {
                *bound = end.clone();
            }
        }
        Self {
            distinct: self.distinct,
            nulls: self.nulls,
            min,
            max,
            average_bytes: self.average_bytes.map(|bytes| Bytes(two_digits(bytes.0))),
            average_items: self.average_items.map(two_digits),
            disk_bytes: self.disk_bytes.map(|bytes| Bytes(two_digits(bytes.0))),
            block_span: self.block_span.map(two_digits),
            most_common: self.most_common.iter().filter(is_shared).cloned().collect(),
            histogram,
            exact_counts: self.exact_counts.clone().filter(|counts| counts.iter().all(|count| is_shared(&count))),
            ..blank
        }
    }
}

/// A coarser histogram of the same `rows`, with round bounds. Empty for text, and for too few rows to hide among.
pub(super) fn rounded_histogram(bounds: &[Value], rows: f64, stretches_per_bucket: usize) -> Vec<Value> {
    let number = |bound: &Value| bound.as_number().filter(|number| number.is_finite());
    let Some(numbers) = bounds.iter().map(number).collect::<Option<Vec<f64>>>() else { return Vec::new() };
    let (is_whole, value): (bool, fn(f64) -> Value) = match bounds {
        _ if rows < 2.0 * MIN_COMMON_ROWS => return Vec::new(),
        [Value::Int(_), _, ..] => (true, |number| Value::Int(number as i64)),
        [Value::Date(_), _, ..] => (true, |number| Value::Date(number as i32)),
        [Value::Timestamp(_), _, ..] => (true, |number| Value::Timestamp(number as i64)),
        [Value::Float(_), _, ..] => (false, Value::Float),
        _ => return Vec::new(),
    };
    let fine = numbers.len() - 1;
    let stretches = (rows / MIN_COMMON_ROWS) as usize;
    let buckets = (stretches / stretches_per_bucket).clamp(MIN_BUCKETS, MAX_BUCKETS).min(stretches).min(fine / 2);
    let mut rounded = if buckets < 2 {
        rounded_range(numbers[0], numbers[fine], is_whole)
    } else {
        // The value at so many new buckets from the start. The minimum and the maximum have no part in it.
        let quantile = |at: f64| {
            let place = (at * fine as f64 / buckets as f64).clamp(1.0, fine as f64 - 1.0);
            let (below, above) = (numbers[place.floor() as usize], numbers[place.ceil() as usize]);
            below + (above - below) * place.fract()
        };
        let reach = 0.5 / (stretches as f64 / buckets as f64).min(MAX_STRETCHES_PER_BUCKET);
        let beyond = |outer: f64, inner: f64| {
            let (outer, inner) = (quantile(outer), quantile(inner));
            [1.0 - reach, 1.0 + reach].map(|part| outer + (outer - inner) * part / 2.0)
        };
        let outer = [beyond(0.5, 1.5), beyond(buckets as f64 - 0.5, buckets as f64 - 1.5)];
        let stretches = (1..buckets).map(|at| [at as f64 - reach, at as f64 + reach].map(quantile)).chain(outer);
        let round = |low: f64, high: f64| match is_whole {
            true => roundest(low.floor(), high.ceil()),
            false => roundest(low, high),
        };
        stretches.map(|[a, b]| round(a.min(b), a.max(b))).collect()
    };
    rounded.sort_by(f64::total_cmp);
    if rounded.iter().all(|number| number.is_finite()) { rounded.into_iter().map(value).collect() } else { Vec::new() }
}

/// A range that encloses `min` and `max`, in steps of the power of ten under their distance.
fn rounded_range(min: f64, max: f64, is_whole: bool) -> Vec<f64> {
    if min >= max {
        return Vec::new();
    }
    let exponent = ((max - min).log10().floor() as i32).max(if is_whole { 1 } else { i32::MIN });
    let step = 10f64.powi(exponent);
    let low = if min == 0.0 { 0.0 } else { (min / step).ceil() - 1.0 };
    [low, (max / step).floor() + 1.0].map(|digits| decimal(digits, exponent)).into()
}

/// The number from `low` to `high` that has the fewest significant digits.
fn roundest(low: f64, high: f64) -> f64 {
    if low == high {
        return low;
    }
    let middle = low / 2.0 + high / 2.0;
    let coarsest = (high - low).log10().ceil().clamp(-300.0, 300.0) as i32;
    let steps = [(1.0, coarsest), (5.0, coarsest - 1), (1.0, coarsest - 1)];
    let nearest = |(digit, exponent): (f64, i32)| {
        // Adding zero turns a negative zero into zero.
        decimal((middle / decimal(digit, exponent)).round() * digit, exponent) + 0.0
    };
    steps.into_iter().map(nearest).find(|number| (low..=high).contains(number)).unwrap_or(middle)
}

fn two_digits(number: f64) -> f64 {
    rounded(number, 2)
}

/// `number` with so many significant `digits`.
pub(super) fn rounded(number: f64, digits: i32) -> f64 {
    if !number.is_normal() {
        return 0.0;
    }
    let exponent = number.log10().floor() as i32 + 1 - digits;
    decimal((number / decimal(1.0, exponent)).round(), exponent)
}

/// `digits` × 10^`exponent`. Dividing keeps 3 × 10⁻¹ from becoming 0.30000000000000004.
fn decimal(digits: f64, exponent: i32) -> f64 {
    let power = 10f64.powi(exponent.saturating_abs());
    if exponent < 0 { digits / power } else { digits * power }
}
