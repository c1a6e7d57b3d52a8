//! The summary of a whole table, from that of a uniform sample of its rows.

use super::Summary;
use super::column::{ColumnSummary, value_hits};
use super::distribution::{CdfStep, Distribution};
use super::limits::Detail;
use crate::stats::SampleColumn;
use crate::types::Value;

impl Summary {
    pub(super) fn extrapolate(&mut self, total_rows: f64) {
        let (factor, detail) = (total_rows / self.rows, Detail::among(self.columns.len()));
        let is_partition: Vec<bool> = self.columns.iter().map(|it| self.is_partitioned_by(&it.field.name)).collect();
        for (index, column) in self.columns.iter_mut().enumerate() {
            // Every row that a file stands for lies in the file's partition, so those counts stay exact.
            if is_partition[index] && column.distinct <= 1.0 {
                let value = column.distribution.min().unwrap_or(Value::Null);
                *column = ColumnSummary::constant(column.field.clone(), &value, total_rows);
                continue;
            }
            let sampled = self.kept.as_ref().and_then(|kept| kept.samples.uniform.columns[index].as_ref());
            extrapolate_column(column, sampled, factor, detail);
        }
        self.kept = self.kept.as_ref().map(|kept| kept.extrapolated(factor, total_rows));
        self.size *= factor;
        self.blocks = None;
        self.rows = total_rows;
    }
}

fn extrapolate_column(column: &mut ColumnSummary, sampled: Option<&SampleColumn>, factor: f64, detail: Detail) {
    let total = column.values * factor;
    let steps = column.distribution.steps();
    let (distinct, distribution) = if column.is_exact() {
        let hits: Vec<_> = steps.iter().map(|step| (&step.value, step.equal)).collect();
        let distinct = distinct_by_singletons(hits.iter().map(|(_, hits)| *hits), total);
        (distinct, Distribution::from_sample(&hits, total, distinct))
    } else {
        // Both estimators err on the low side: the even one under skew, and Duj1 with few hits. The larger is taken.
        let even = distinct_if_even(column.distinct, 1.0 / factor, total);
        let hits = sampled.map(value_hits).unwrap_or_default();
        let scale = |step: &CdfStep| {
            let equal = if step.equal >= MIN_RELIABLE_HITS { step.equal } else { 0.0 };
            CdfStep {
                value: step.value.clone(),
                equal: equal * factor,
                others: (step.others + step.equal - equal) * factor,
            }
        };
        (even.max(distinct_by_singletons(hits.iter().map(|(_, hits)| *hits), total)), steps.iter().map(scale).collect())
    };
    column.coarsen(detail.steps, detail);
    column.distribution = distribution.coarsened(detail.steps);
    if let Some(sketches) = &mut column.sketches {
        sketches.frequency = sketches.frequency.scaled(factor);
    }
    column.distinct = distinct.max(column.distinct);
    column.values = total;
    column.nulls *= factor;
    column.bytes *= factor;
    column.items *= factor;
    column.block_span = None;
    column.disk_bytes = column.disk_bytes.map(|bytes| bytes * factor);
}

/// Fewer rows of one value in a sample say little about its share of the table.
const MIN_RELIABLE_HITS: f64 = 10.0;

/// The estimator Duj1 of Haas and Stokes (1998), which PostgreSQL uses too: n d / (n − f₁ + f₁ n / N).
fn distinct_by_singletons(hits: impl Iterator<Item = f64>, total: f64) -> f64 {
    let (mut drawn, mut seen, mut seen_once) = (0.0, 0.0, 0.0);
    for hits in hits {
        drawn += hits;
        seen += 1.0;
        seen_once += f64::from(hits == 1.0);
    }
    if drawn == 0.0 { 0.0 } else { drawn * seen / (drawn - seen_once + seen_once * drawn / total) }
}

/// The number of equally frequent values, in `total` rows, of which a sample at `rate` is expected to show `seen`.
fn distinct_if_even(seen: f64, rate: f64, total: f64) -> f64 {
    let expected = |distinct: f64| distinct * -((-rate).ln_1p() * total / distinct).exp_m1();
    let (mut low, mut high) = (seen.max(1.0), total.max(1.0));
    for _ in 0..40 {
        let middle = (low * high).sqrt();
        *(if expected(middle) < seen { &mut low } else { &mut high }) = middle;
    }
    low.min(total)
}
