//! Partition pruning, and the size of partitions that are newer than the statistics.

use std::ops::Bound;
use std::sync::Arc;

use super::lineage::Lineage;
use super::node::{Basis, STATISTICS_SIGMA};
use super::statistics::{Constraint, Distribution};
use super::{Estimator, Relation, sample};
use crate::logical::eval::days_of;
use crate::logical::expr::{Comparison, Expr, Kind};
use crate::logical::plan::{ColumnId, Node, Scan, sorted};
use crate::types::finding::{Finding, FindingCode, Severity};
use crate::types::{MICROS_PER_DAY, Value};

/// A new partition gets the median size of this many latest ones, since the last may be unfinished or a Sunday.
const LATEST_PARTITIONS: usize = 7;
/// A table whose last partition is older than this no longer grows, so an open range adds no partitions.
const DAYS_UNTIL_ENDED: f64 = 31.0;

impl Estimator<'_> {
    /// Applies the partition filter. A partition newer than the statistics is sized like the latest ones, not empty.
    pub(super) fn pruned(&mut self, node: &Node, scan: &Scan, mut relation: Relation) -> Relation {
        let mut predicates: Vec<Expr> =
            scan.partition_filter.iter().map(|predicate| self.resolved(predicate)).collect();
        let columns = sorted(predicates.iter().flat_map(Expr::columns));
        let today = self.now.timestamp() as f64 / 86_400.0;
        let mut extensions = Vec::new();
        for &column in &columns {
            let is_on_column = |predicate: &Expr| predicate.only_column() == Some(column);
            let own = Expr::all(predicates.iter().filter(|predicate| is_on_column(predicate)).cloned().collect());
            let Some(extension) = relation
                .estimate
                .get(column)
                .and_then(|values| NewPartitions::new(values, &Constraint::of(&own)?, today))
            else {
                continue;
            };
            predicates.retain(|predicate| !is_on_column(predicate));
            let values = self.plan.columns.reference(column);
            let bound = Expr::literal(extension.proxy_start.clone(), values.data_type.clone());
            predicates.push(Expr::predicate(Kind::Compare(Comparison::GreaterOrEqual), vec![values, bound]));
            extensions.push((column, extension));
        }
        // With a column each for year, month and day, every value may be known and yet their combination new.
        if let Some(sample) = sample::best(&relation.samples).filter(|_| columns.len() > 1) {
            let passing = sample.passing(&predicates, sample.all_rows(), &self.fuel);
            if passing.is_some_and(|rows| rows.is_empty()) {
                relation.samples.clear();
            }
        }
        let mut relation = self.filter(node, relation, &predicates);
        for (column, extension) in extensions {
            self.extend(&mut relation, scan, column, &extension);
        }
        relation
    }

    fn extend(&mut self, relation: &mut Relation, scan: &Scan, column: ColumnId, extension: &NewPartitions) {
        let estimate = &mut relation.estimate;
        estimate.apply_selectivity(extension.factor.min(1.0));
        estimate.rows = estimate.rows * extension.factor.max(1.0);
        estimate.add_error(Basis::Statistics, STATISTICS_SIGMA / 2.0);
        for values in estimate.columns.values_mut() {
            let rows = values.lineage.producer_rows.max(estimate.rows.0);
            values.lineage = Lineage { surviving: estimate.rows.0, ..Lineage::new(values.lineage.producer, rows) };
        }
        if let Some(values) = estimate.columns.get_mut(&column) {
            (values.stats, values.domain, values.distinct) =
                (Arc::new(values.empty_stats()), extension.partitions, extension.partitions);
        }
        let alike = relation.samples.iter().filter(|sample| sample.key.is_empty());
        relation.samples =
            alike.map(|sample| sample.only(&|other| other != column).representing(estimate.rows.0)).collect();
        if let Some(table) = scan.origin.name() {
            let name = self.plan.columns.name(column);
            let message = format!(
                "the query reads partitions of `{table}` whose `{name}` is newer than its statistics; they \
                 are sized like the latest ones"
            );
            self.guesses.note(Finding::new(Severity::Info, FindingCode::NewerThanStatistics, message));
        }
    }
}

/// The partitions that a predicate selects, expressed through those that the statistics know.
struct NewPartitions {
    /// The known partitions from this value on are proxies for the selected ones.
    proxy_start: Value,
    /// The selected rows per row of the proxies.
    factor: f64,
    partitions: f64,
}

impl NewPartitions {
    /// `today` is in days since 1970. `None` if the predicate asks for nothing new.
    fn new(values: &Distribution, asked: &Constraint, today: f64) -> Option<Self> {
        let newest = values.stats.max.as_ref().or(values.stats.histogram.last())?;
        let new = new_partitions(values, newest, asked, today).filter(|new| *new > 0.0)?;
        let (proxy_start, each) = match values.counts() {
            Some(counts) => {
                let latest = &counts[counts.len().saturating_sub(LATEST_PARTITIONS)..];
                let mut frequencies: Vec<f64> = latest.iter().map(|count| values.frequency(count)).collect();
                frequencies.sort_by(f64::total_cmp);
                (latest.first()?.value.clone(), *frequencies.get(frequencies.len() / 2)?)
            }
            None => {
                let last = values.stats.histogram.iter().rev().find(|bound| *bound < newest);
                let span = last
                    .and_then(|last| Some(place_in_time(newest)? - place_in_time(last)?))
                    .filter(|_| is_day(newest));
                let by_histogram = span.map(|days| {
                    1.0 / (values.stats.histogram.len() - 1) as f64
                        / (days * partitions_a_day(values).unwrap_or(1.0)).max(1.0)
                });
                (values.quantile(0.9)?, by_histogram.unwrap_or(1.0 / values.domain.max(1.0)))
            }
        };
        let known = values.selectivity(asked)?;
        let proxies = values
            .selectivity(&Constraint::Range(Bound::Included(proxy_start.clone()), Bound::Unbounded))
            .filter(|selectivity| *selectivity > 0.0)?;
        Some(Self { proxy_start, factor: (known + new * each) / proxies, partitions: new + known * values.domain })
    }
}

/// How many partitions after `newest` a predicate asks for.
fn new_partitions(values: &Distribution, newest: &Value, asked: &Constraint, today: f64) -> Option<f64> {
    // Partition values that are names, such as countries, do not grow with time.
    let last = place_in_time(newest)
        .or_else(|| newest.to_string().starts_with(|c: char| c.is_ascii_digit()).then_some(f64::NAN))?;
    let (low, high) = match asked {
        Constraint::OneOf(asked) => return Some(asked.iter().filter(|value| *value > newest).count() as f64),
        Constraint::Range(low, high) if !asked.allows(values.stats.min.as_ref()?) || values.domain <= 1.0 => {
            (low, high)
        }
        _ => return None,
    };
    let step = 1.0 / partitions_a_day(values).unwrap_or(1.0);
    let end = |bound: &Bound<Value>, outwards: f64| match bound {
        Bound::Included(value) => place_in_time(value),
        Bound::Excluded(value) => Some(place_in_time(value)? - outwards * step.min(1.0)),
        Bound::Unbounded => None,
    };
    let is_all_new =
        matches!(low, Bound::Included(from) if from > newest) || matches!(low, Bound::Excluded(from) if from >= newest);
    let now = is_day(newest).then_some(today.floor()).filter(|today| is_all_new || today - last <= DAYS_UNTIL_ENDED);
    let first = end(low, -1.0).unwrap_or(last).max(last + step);
    // A range that lies wholly ahead is taken as written; one that is open, or reaches far into the future, ends today.
    let until = match (end(high, 1.0), now) {
        (Some(high), Some(now)) if now >= first || !is_all_new => high.min(now),
        (Some(high), _) if is_all_new => high,
        (_, now) => now.unwrap_or(last),
    };
    Some((((until - first) / step).floor() + 1.0).max(f64::from(is_all_new)))
}

fn partitions_a_day(values: &Distribution) -> Option<f64> {
    let days = place_in_time(values.stats.max.as_ref()?)? - place_in_time(values.stats.min.as_ref()?)?;
    Some((values.domain - 1.0) / days)
        .filter(|density| density.is_finite() && *density > 0.0 && !values.is_domain_guessed)
}

fn is_day(value: &Value) -> bool {
    day(value).is_some()
}

/// A date in any spelling as days since 1970, or any other number as itself.
fn place_in_time(value: &Value) -> Option<f64> {
    day(value).or_else(|| value.as_number())
}

fn day(value: &Value) -> Option<f64> {
    let compact = || {
        chrono::NaiveDate::parse_from_str(&value.to_string(), "%Y%m%d").ok().filter(|_| value.to_string().len() == 8)
    };
    match value {
        Value::Timestamp(micros) => Some(*micros as f64 / MICROS_PER_DAY as f64),
        _ => compact().map(|date| date.to_epoch_days()).or_else(|| days_of(value)).map(f64::from),
    }
}
