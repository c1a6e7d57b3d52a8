//! The rows that a summary keeps, and how those of two summaries become one sample.
//!
//! A sample is all rows whose priority lies under a threshold. So the sample of two files together is what remains of
//! both under the lower threshold, and a smaller sample is what remains under a lower one still.

use serde::{Deserialize, Serialize};

use super::column::ColumnSummary;
use super::keys;
use super::limits::{KEY_ROWS, LONG_TEXT, UNIFORM_ROWS};
use crate::stats::cells::MAX_VALUE_BYTES;
use crate::stats::{KeySample, Sample, Samples, hash};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SampledRows {
    pub samples: Samples,
    /// The priority of each row of the uniform sample, rising. Single precision halves their size, and ties are harmless.
    priorities: Vec<f32>,
    threshold: f64,
}

impl SampledRows {
    /// The `rate` of the given uniform sample is its priority threshold.
    pub fn new(mut samples: Samples, priorities: Vec<f64>, table_rows: f64) -> Self {
        let threshold = samples.uniform.rate;
        // The share that was drawn is known, and scales counts better than the chance of being drawn.
        if threshold < 1.0 && samples.uniform.rows > 0 {
            samples.uniform.rate = samples.uniform.rows as f64 / table_rows;
        }
        Self { samples, priorities: priorities.into_iter().map(rounded_down).collect(), threshold }
    }

    /// Rows that were drawn elsewhere. They get priorities under their rate, so that they thin and merge as any others.
    pub fn drawn(Samples { uniform, mut by_key }: Samples, table_rows: f64) -> Self {
        let priority = |row: usize| uniform.rate * hash::fraction(hash::of_integer(row as i64));
        let (uniform, priorities) =
            lowest(&uniform, (0..uniform.rows).map(priority).collect(), uniform.rate, UNIFORM_ROWS);
        by_key.retain(|keyed| uniform.rate < 1.0 && keyed.sample.rows > 0);
        Self::new(Samples { uniform, by_key }, priorities, table_rows)
    }

    pub fn is_whole(&self) -> bool {
        self.threshold == 1.0
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Sample> {
        let by_key = self.samples.by_key.iter_mut().map(|key| &mut key.sample);
        std::iter::once(&mut self.samples.uniform).chain(by_key)
    }

    /// Leaves long text out of the key samples, and values that were mostly cut out of all.
    pub fn without_long_values(mut self, columns: &[ColumnSummary]) -> Self {
        for (index, column) in columns.iter().enumerate() {
            if column.average_bytes() > MAX_VALUE_BYTES as f64 {
                self.samples.leave_out(index);
            } else if column.average_bytes() > LONG_TEXT && column.distinct > MAX_LABELS {
                let others = self.samples.by_key.iter_mut().filter(|key| key.column != index);
                others.for_each(|key| key.sample.columns[index] = None);
            }
        }
        self
    }

    /// The rows of a file that was itself a sample, as a sample of the `table_rows`, `factor` times as many.
    pub fn extrapolated(&self, factor: f64, table_rows: f64) -> Self {
        let uniform = Sample { rate: self.threshold / factor, ..self.samples.uniform.clone() };
        let priorities = self.priorities.iter().map(|&priority| f64::from(priority) / factor).collect();
        Self::new(Samples { uniform, by_key: Vec::new() }, priorities, table_rows)
    }

    /// About a `share` of each sample's rows.
    pub fn thinned(&self, share: f64, columns: &[ColumnSummary], table_rows: f64) -> Self {
        let fewer = |rows: usize| (rows as f64 * share) as usize;
        let priorities = self.priorities.iter().map(|&priority| f64::from(priority)).collect();
        let uniform = &self.samples.uniform;
        let (uniform, priorities) = lowest(uniform, priorities, self.threshold, fewer(uniform.rows));
        let keys = keys::choose(columns, |column| self.has_key(column, columns)).into_iter();
        let by_key = keys.filter_map(|column| {
            let sample = self.by_key(column, columns)?;
            key_sample(&sample, column, fewer(sample.rows.min(KEY_ROWS)))
        });
        Self::new(Samples { uniform, by_key: by_key.collect() }, priorities, table_rows).without_long_values(columns)
    }

    /// Each part comes with its own columns, which match the `columns` of the whole in order and type.
    pub fn merged(parts: [(&Self, &[ColumnSummary]); 2], columns: &[ColumnSummary], table_rows: f64) -> Self {
        let [(first, first_columns), (second, second_columns)] = parts;
        let both = first.samples.uniform.followed_by(&second.samples.uniform);
        let priorities = first.priorities.iter().chain(&second.priorities).map(|&priority| f64::from(priority));
        let (uniform, priorities) =
            lowest(&both, priorities.collect(), first.threshold.min(second.threshold), UNIFORM_ROWS);

        let is_in_both = |column| first.has_key(column, first_columns) && second.has_key(column, second_columns);
        let keys = keys::choose(columns, |column| uniform.rate < 1.0 && is_in_both(column)).into_iter();
        let by_key = keys.filter_map(|column| {
            let both = first.by_key(column, first_columns)?.followed_by(&second.by_key(column, second_columns)?);
            key_sample(&both, column, KEY_ROWS)
        });
        let by_key = by_key.collect();
        Self::new(Samples { uniform, by_key }, priorities, table_rows).without_long_values(columns)
    }

    fn has_key(&self, column: usize, columns: &[ColumnSummary]) -> bool {
        self.is_whole() || columns[column].values == 0.0 || self.samples.by_key.iter().any(|key| key.column == column)
    }

    /// A sample that holds every row whose key hashes under its rate.
    fn by_key(&self, column: usize, columns: &[ColumnSummary]) -> Option<Sample> {
        if self.is_whole() {
            Some(self.samples.uniform.clone())
        } else if columns[column].values == 0.0 {
            Some(self.samples.uniform.subset(&[], 1.0))
        } else {
            self.samples.by_key.iter().find(|key| key.column == column).map(|key| key.sample.clone())
        }
    }
}

/// Long text with at most this many distinct values stays in the samples, because its dictionary is small.
const MAX_LABELS: f64 = 1000.0;

fn key_sample(rows: &Sample, column: usize, max_rows: usize) -> Option<KeySample> {
    let keys = rows.columns[column].as_ref()?;
    let fractions: Vec<f64> =
        keys.dictionary.iter().map(|key| if key.is_null() { 1.0 } else { key.key_fraction() }).collect();
    let priorities = keys.codes.iter().map(|&code| fractions[code as usize]).collect();
    let (sample, _) = lowest(rows, priorities, rows.rate, max_rows);
    (sample.rows > 0).then_some(KeySample { column, sample })
}

/// The rows under `threshold`, which falls until at most `max_rows` remain and becomes their rate; and their priorities.
fn lowest(rows: &Sample, priorities: Vec<f64>, threshold: f64, max_rows: usize) -> (Sample, Vec<f64>) {
    let mut ranked: Vec<(f64, usize)> = priorities.into_iter().zip(0..).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let threshold = ranked.get(max_rows).map_or(threshold, |first_out| first_out.0.min(threshold));
    let (priorities, kept): (Vec<f64>, Vec<usize>) = ranked.into_iter().take_while(|row| row.0 < threshold).unzip();
    (rows.subset(&kept, threshold), priorities)
}

/// Rounding up could carry a priority over its threshold.
fn rounded_down(priority: f64) -> f32 {
    let nearest = priority as f32;
    if f64::from(nearest) > priority { nearest.next_down() } else { nearest }
}
