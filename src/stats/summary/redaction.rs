//! What the sender of a table asks never to be stored: rare values, or any value of some columns.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Summary;
use super::column::{ColumnSummary, Sketches};
use super::distribution::{CdfStep, Distribution};
use super::limits::Detail;
use crate::stats::redact::{is_common, rounded_histogram};
use crate::stats::sketch::HyperLogLog;
use crate::stats::{Column, CountMin};
use crate::types::Value;
use crate::types::refusal::Refusal;

/// It is stored with the summary, and applies to every file that is added later.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Redaction {
    /// Keep no sampled rows, and only those values that many rows share.
    drops_rare_values: bool,
    /// The names, in lower case, of the columns of which no value is kept.
    withheld: BTreeSet<String>,
}

impl Redaction {
    pub fn new<'a>(keep_sample: bool, withheld: impl IntoIterator<Item = &'a str>) -> Self {
        Self { drops_rare_values: !keep_sample, withheld: withheld.into_iter().map(str::to_lowercase).collect() }
    }

    pub(super) fn keeps_sample(&self) -> bool {
        !self.drops_rare_values
    }

    pub(super) fn and(&self, other: &Self) -> Self {
        Self {
            drops_rare_values: self.drops_rare_values || other.drops_rare_values,
            withheld: &self.withheld | &other.withheld,
        }
    }

    pub(super) fn withholds(&self, column: &ColumnSummary) -> bool {
        !self.withheld.is_empty() && self.withheld.contains(&column.field.name.to_lowercase())
    }

    pub(super) fn applies_to(&self, column: &ColumnSummary) -> bool {
        self.drops_rare_values || self.withholds(column)
    }

    /// A misspelt name is refused, because the column that it means would be stored.
    pub(super) fn check<'a>(&self, columns: impl Iterator<Item = &'a ColumnSummary> + Clone) -> Result<(), Refusal> {
        let Some(name) = self.withheld.iter().find(|name| !columns.clone().any(|column| column.field.is_called(name)))
        else {
            return Ok(());
        };
        let message = format!("`withhold` names `{name:.60}`, which is not among the table's columns");
        Err(Refusal::wrong("unknown_column", message).suggesting(name, columns.map(|column| &column.field.name)))
    }

    /// Removes what the distribution of a redacted column only seems to know.
    pub(super) fn correct(&self, summary: &ColumnSummary, mut column: Column) -> Column {
        /// A histogram of fewer of the rows than this says little about the column.
        const MIN_COVERAGE: f64 = 0.9;
        if self.applies_to(summary) && !summary.is_exact() {
            (column.min, column.max, column.sketch) = (None, None, None);
            if summary.distribution.rows() < MIN_COVERAGE * summary.values {
                column.histogram.clear();
            }
        }
        column
    }
}

impl Summary {
    /// Forgets what `redaction` forbids. A value that is common in the `earlier` files is not rare in this one.
    pub(super) fn redact(&mut self, redaction: &Redaction, earlier: Option<&Self>) {
        let inflation = (self.rows / self.measured_rows).max(1.0);
        let detail = Detail::among(self.columns.len());
        let earlier = earlier.map(|earlier| (earlier, earlier.positions()));
        for (index, column) in self.columns.iter_mut().enumerate() {
            let drops_rare_values = redaction.drops_rare_values && !self.redaction.drops_rare_values;
            if !redaction.withholds(column) && !drops_rare_values {
                continue;
            }
            let sampled = self.kept.as_ref().and_then(|kept| kept.samples.uniform.columns[index].as_ref());
            column.distinct = column.best_distinct(sampled);
            if redaction.withholds(column) {
                column.distribution = Distribution::default();
                column.sketches = Some(Sketches { frequency: CountMin::new(1), distinct: HyperLogLog::new(1) });
                self.kept.iter_mut().for_each(|kept| kept.samples.leave_out(index));
                continue;
            }
            let known = earlier.as_ref().and_then(|(earlier, positions)| {
                Some(&earlier.columns[*positions.get(&column.field.name.to_lowercase())?].distribution)
            });
            let is_known = |value: &Value| known.is_some_and(|known| is_common(known.rows_equal_to(value), 1.0));
            column.drop_rare_values(
                |step| is_common(step.equal, inflation) || is_known(&step.value),
                inflation,
                detail,
            );
        }
        self.kept.take_if(|_| redaction.drops_rare_values);
        self.redaction = self.redaction.and(redaction);
    }
}

impl ColumnSummary {
    /// Keeps the counts of the common values, and a histogram with round bounds for the other rows.
    fn drop_rare_values(&mut self, is_common: impl Fn(&CdfStep) -> bool, inflation: f64, detail: Detail) {
        let steps = self.distribution.steps();
        if self.is_exact() && steps.iter().all(&is_common) {
            return;
        }
        let rare = steps.iter().filter(|step| !is_common(step) || step.others > 0.0);
        let rare: Distribution = rare
            .map(|step| CdfStep { equal: if is_common(step) { 0.0 } else { step.equal }, ..step.clone() })
            .collect();
        // The buckets are as short as they may be, since merging with further files blurs them.
        let bounds = rounded_histogram(&rare.histogram(), rare.rows() / inflation, 1);
        let depth = rare.rows() / (bounds.len() as f64 - 1.0);
        let bucket = |(at, value)| CdfStep { value, equal: 0.0, others: if at == 0 { 0.0 } else { depth } };
        let common = steps.iter().filter(|step| step.equal > 0.0 && is_common(step));
        let common = common.map(|step| CdfStep::counted(step.value.clone(), step.equal));
        let distribution = common.chain(bounds.into_iter().enumerate().map(bucket)).collect();
        // A Count-Min sketch tells whether a guessed value occurs. One of a single counter does not.
        self.sketches = Some(Sketches { frequency: CountMin::new(1), distinct: self.sketched(detail).distinct });
        self.distribution = distribution;
    }

    /// The distinct values of a withheld column in two files, whose overlap cannot be known.
    pub(super) fn withheld_distinct(&self, other: &Self) -> f64 {
        let is_unique = |column: &Self| column.distinct >= 0.9 * column.values;
        if is_unique(self) && is_unique(other) {
            self.distinct + other.distinct
        } else {
            self.distinct.max(other.distinct)
        }
    }
}
