//! A table's statistics at another number of rows.

use std::sync::Arc;

use super::redact::{is_common, rounded};
use super::summary::is_key_name;
use super::{Column, Sample, Samples, Table, ValueCount};
use crate::types::Value;
use crate::types::units::Rows;

/// A column with this share of distinct values is unique, within the error of a sketch.
const UNIQUE_SHARE: f64 = 0.95;

/// The factors by which a column was [scaled](Table::scaled) from the data that its samples show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub rows: f64,
    /// 1 for a column of categories, and equal to `rows` for a key.
    pub distinct: f64,
}

impl Scale {
    pub const NONE: Self = Self { rows: 1.0, distinct: 1.0 };
}

impl Table {
    /// The table after growing or shrinking to `rows`: its keys stay keys, and its categories stay the same.
    ///
    /// Each column records its [`Scale`], by which a join keeps foreign keys consistent with the keys they refer to.
    pub fn scaled(&self, rows: Rows) -> Self {
        let mut table = self.resized(rows);
        let Some(before) = self.rows.filter(|&before| before > Rows::ZERO && before != rows && rows > Rows::ZERO)
        else {
            return table;
        };
        let factor = rows / before;
        for (column, original) in table.columns.iter_mut().zip(&self.columns) {
            let column = Arc::make_mut(column);
            let values = (before - original.nulls.unwrap_or_default()).0;
            let growth = original.distinct_growth(values, factor);
            column.scale = Scale { rows: original.scale.rows * factor, distinct: original.scale.distinct * growth };
            column.distinct = original.distinct.map(|distinct| Rows((distinct.0 * growth).round().max(1.0)).min(rows));
            if let Some(distinct) = original.distinct.filter(|_| growth != 1.0) {
                // An ordinary key has as many rows as before. Only a hot key keeps its share of the table.
                let usual = values / distinct.0;
                let is_hot = |rows: f64| rows >= 10.0 * usual && is_common(rows, 1.0);
                column.most_common.retain(|count| is_hot(count.rows.0 / factor));
                column.sketch = None;
            }
        }
        table
    }

    /// These statistics with a corrected number of rows. No count is exact any more, and key samples are dropped.
    pub fn resized(&self, rows: Rows) -> Self {
        let Some(before) = self.rows.filter(|&before| before > Rows::ZERO && before != rows) else {
            return Self { rows: Some(rows), ..self.clone() };
        };
        let factor = rows / before;
        let resize = |column: &Arc<Column>| {
            let column = column.unpacked();
            let scaled = |count: &ValueCount| ValueCount { value: count.value.clone(), rows: count.rows * factor };
            // As PostgreSQL assumes: where over a tenth of the values are distinct, their number grows with the table.
            let distinct = |count: Rows| if count > before * 0.1 { Rows((count.0 * factor).ceil()) } else { count };
            Arc::new(Column {
                distinct: column.distinct.map(|count| distinct(count).min(rows)),
                nulls: column.nulls.map(|nulls| (nulls * factor).min(rows)),
                disk_bytes: column.disk_bytes.map(|bytes| bytes * factor),
                most_common: column.most_common.iter().map(scaled).collect(),
                sketch: column.sketch.as_ref().map(|sketch| sketch.scaled(factor)),
                exact_counts: None,
                ..Column::clone(&column)
            })
        };
        let samples = self.samples.as_ref().filter(|samples| samples.uniform.rate < factor).map(|samples| {
            let uniform = Sample { rate: samples.uniform.rate / factor, ..samples.uniform.clone() };
            Arc::new(Samples { uniform, by_key: Vec::new() })
        });
        Self {
            rows: Some(rows),
            measured_rows: self.measured_rows.or(Some(before)),
            size: self.size.map(|size| size * factor),
            blocks: self.blocks.map(|blocks| (blocks as f64 * factor).ceil() as u64),
            columns: self.columns.iter().map(resize).collect(),
            samples,
            ..self.clone()
        }
    }
}

impl Column {
    /// The factor by which the distinct count grows when the column's `values` grow by `factor`.
    fn distinct_growth(&self, values: f64, factor: f64) -> f64 {
        /// In a small table, a few categories can be over a tenth of the rows.
        const MAX_CATEGORIES: f64 = 100.0;
        let Some(Rows(distinct)) = self.distinct.filter(|distinct| *distinct > Rows::ZERO) else { return 1.0 };
        // As PostgreSQL assumes: where over a tenth of the values are distinct, their number grows with the table.
        if distinct <= values * if distinct > MAX_CATEGORIES { 0.1 } else { 0.5 } {
            return 1.0;
        }
        let is_key = distinct >= UNIQUE_SHARE * values || is_key_name(&self.name);
        let room = match (&self.min, &self.max) {
            (Some(Value::Int(min)), Some(Value::Int(max))) if !is_key => max.abs_diff(*min) as f64 + 1.0,
            (Some(Value::Date(min)), Some(Value::Date(max))) if !is_key => f64::from(max.abs_diff(*min)) + 1.0,
            _ => f64::INFINITY,
        };
        // Ages or days that already fill most of their range gain no new values.
        if room < 2.0 * distinct {
            return 1.0;
        }
        // Redacted tables show the distinct count, which must not give away the exact range.
        factor.min(if room.is_finite() { rounded(room, 1) } else { room } / distinct)
    }
}
