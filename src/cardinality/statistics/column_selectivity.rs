//! The selectivity of a constraint on one column, and the distribution of the values that pass.

use std::collections::BTreeSet;
use std::ops::{Bound, Range};
use std::sync::Arc;

use super::axis::{self, Axis};
use super::distribution::BUCKETS;
use super::histogram::Histogram;
use super::{Constraint, Distribution};
use crate::cardinality::{Method, ratio};
use crate::stats::{Column, ValueCount};
use crate::types::Value;
use crate::types::units::Rows;

/// Beyond this many comparisons of an `IN` list with the common values, its items count as equally frequent.
const MAX_COMPARISONS: usize = 1_000_000;

/// Gives a value's fraction of the rows that are not null.
type Frequency<'a> = Box<dyn Fn(&Value) -> f64 + 'a>;

impl Distribution {
    /// The selectivity of `constraint`, or `None` for a range on a column whose own range is unknown.
    pub fn selectivity(&self, constraint: &Constraint) -> Option<f64> {
        let of_values = match (constraint, self.counts()) {
            (Constraint::Null, _) => return Some(self.null_fraction),
            (Constraint::Range(Bound::Unbounded, Bound::Unbounded), _) => 1.0,
            (_, Some(counts)) => ratio(constraint.among(counts).map(|count| count.rows.0).sum(), self.stats_rows),
            (Constraint::OneOf(values), None) => self.in_list_selectivity(values),
            (Constraint::NoneOf(values), None) => 1.0 - self.in_list_selectivity(values),
            (Constraint::Range(low, high), None) => {
                let (from, to) = self.extent(low, high)?;
                // A closed range that touches the column at all is taken to hold a value.
                let least = if [low, high].contains(&&Bound::Unbounded) { 0.0 } else { 1.0 / self.domain.max(1.0) };
                let counted = Histogram(&self.stats.histogram).text_selectivity(constraint);
                if to > from { counted.unwrap_or(to - from).max(least) } else { 0.0 }
            }
        };
        Some(of_values.clamp(0.0, 1.0) * (1.0 - self.null_fraction))
    }

    fn equality_selectivity(&self, value: &Value) -> f64 {
        self.in_list_selectivity(std::slice::from_ref(value))
    }

    /// The selectivity of equality, from the range, the common values, the sketch or the distinct count, in that order.
    fn in_list_selectivity(&self, values: &[Value]) -> f64 {
        let Column { min, max, most_common, sketch, .. } = &*self.stats;
        let is_possible = |value: &&Value| {
            !value.is_null()
                && min.as_ref().is_none_or(|min| min <= value)
                && max.as_ref().is_none_or(|max| max >= value)
        };
        let possible: Vec<&Value> = values.iter().filter(is_possible).collect();
        // The paper's method uses only the sketch if there is one.
        let common = if sketch.is_some() && self.method == Method::Classic { &[][..] } else { most_common };
        let frequency_of =
            |counts: &mut dyn Iterator<Item = &ValueCount>| counts.map(|count| self.frequency(count)).sum::<f64>();
        let asked: BTreeSet<&Value> =
            common.iter().map(|count| &count.value).filter(|value| possible.binary_search(value).is_ok()).collect();
        let average = (1.0 - frequency_of(&mut common.iter())).max(0.0) / (self.domain - common.len() as f64).max(1.0);
        let uncommon = possible.iter().filter(|value| !asked.contains(**value)).map(|value| {
            let Some(sketch) = sketch else { return average };
            // Collisions add noise to every counter, so the sketch is trusted only for counts well above it.
            let (counted, noise) = (sketch.rows(value).0, sketch.noise().0);
            let is_crowded = self.domain > ratio(self.stats_rows, noise);
            let own = if is_crowded { counted - noise } else { counted };
            if !is_crowded || own > noise { own / self.stats_rows } else { average.min(counted / self.stats_rows) }
        });
        uncommon.sum::<f64>() + frequency_of(&mut common.iter().filter(|count| asked.contains(&count.value)))
    }

    /// The cumulative fractions of values at the start and at the end of a range.
    fn extent(&self, low: &Bound<Value>, high: &Bound<Value>) -> Option<(f64, f64)> {
        let bounds = self.bounds()?;
        let histogram = Histogram(&bounds);
        let below = |value: &Value, inclusive: bool| {
            let own = self.equality_selectivity(value);
            let selectivity = if bounds.len() == 2 {
                // With only a minimum and a maximum, the maximum itself takes one value's fraction.
                let room = if *value <= bounds[1] { 1.0 - 1.0 / self.domain.max(1.0) } else { 1.0 };
                histogram.below(value, false) * room + if inclusive { own } else { 0.0 }
            } else {
                // A value's rows lie on both sides of its place in the histogram.
                histogram.below(value, inclusive) + own.min(histogram.depth()) * if inclusive { 0.5 } else { -0.5 }
            };
            if inclusive { selectivity.max(own) } else { selectivity.min(1.0 - own).max(0.0) }
        };
        let from = match low {
            Bound::Unbounded => 0.0,
            Bound::Included(value) => below(value, false),
            Bound::Excluded(value) => below(value, true),
        };
        let to = match high {
            Bound::Unbounded => 1.0,
            Bound::Included(value) => below(value, true),
            Bound::Excluded(value) => below(value, false),
        };
        Some((from.min(1.0), to.min(1.0)))
    }

    /// The distribution of the rows that meet `constraint`, whose selectivity is given.
    pub fn filtered_values(&self, constraint: &Constraint, selectivity: f64) -> Self {
        let common = self.stats.most_common.iter().filter(|count| constraint.allows(&count.value));
        let of_values = ratio(selectivity, 1.0 - self.null_fraction);
        let mut stats = Column { most_common: common.cloned().collect(), ..self.empty_stats() };
        let domain = match (constraint, self.counts()) {
            (Constraint::Null, _) => return self.with_counts(vec![ValueCount { value: Value::Null, rows: Rows(1.0) }]),
            (Constraint::Range(Bound::Unbounded, Bound::Unbounded), _) => {
                return Self { null_fraction: 0.0, ..self.clone() };
            }
            (_, Some(counts)) => return self.with_counts(constraint.among(counts).cloned().collect()),
            (Constraint::OneOf(values), None) => {
                let is_cheap = values.len() * self.stats.most_common.len() < MAX_COMPARISONS;
                let selectivity = |value: &Value| {
                    if is_cheap { self.equality_selectivity(value) } else { f64::from(!value.is_null()) }
                };
                let count = |value: &Value| ValueCount { value: value.clone(), rows: Rows(selectivity(value)) };
                return self.with_counts(values.iter().map(count).collect());
            }
            (Constraint::NoneOf(values), None) => {
                (stats.min, stats.max, stats.histogram) =
                    (self.stats.min.clone(), self.stats.max.clone(), self.stats.histogram.clone());
                self.domain - values.len() as f64
            }
            (Constraint::Range(low, high), None) => {
                self.cut_to_range(low, high, &mut stats);
                // The values of a dense column are spread evenly over its range, even if its rows are not.
                let is_dense = |density: &f64| (0.5..1.2).contains(density) && self.method == Method::Sampled;
                let span = stats.min.as_ref().zip(stats.max.as_ref()).and_then(|(min, max)| axis::span(min, max));
                let by_width = self.density().filter(is_dense).zip(span).map(|(density, span)| density * span);
                by_width.unwrap_or(self.domain * of_values)
            }
        };
        let (stats_rows, domain) = (self.stats_rows * of_values, domain.max(1.0));
        let distinct = self.distinct * domain / self.domain.max(1.0);
        Self { stats: Arc::new(stats), stats_rows, domain, distinct, null_fraction: 0.0, ..self.clone() }
    }

    /// Gives `stats` the part of this column's range and histogram that lies between two bounds.
    fn cut_to_range(&self, low: &Bound<Value>, high: &Bound<Value>, stats: &mut Column) {
        let Some(((from, to), bounds)) = self.extent(low, high).zip(self.bounds()) else { return };
        let quantile = |fraction: f64| Histogram(&bounds).quantile(from + (to - from).max(0.0) * fraction);
        let (first, last) = (&bounds[0], &bounds[bounds.len() - 1]);
        let end = |bound: &Bound<Value>, inwards: f64| match bound {
            Bound::Included(value) => Some(value.clone()),
            Bound::Excluded(value) => {
                let axis = Axis::between(first, value)?;
                axis.value_at(axis.position(value)? + inwards)
            }
            Bound::Unbounded => None,
        };
        let is_inside = |value: &Value| {
            std::mem::discriminant(value) == std::mem::discriminant(first) && first <= value && value <= last
        };
        let min = end(low, 1.0).filter(is_inside).unwrap_or_else(|| quantile(0.0));
        let max = end(high, -1.0).filter(is_inside).unwrap_or_else(|| quantile(1.0)).max(min.clone());
        if bounds.len() > 2 {
            let inner =
                (1..BUCKETS).map(|index| quantile(index as f64 / BUCKETS as f64).clamp(min.clone(), max.clone()));
            stats.histogram = [min.clone()].into_iter().chain(inner).chain([max.clone()]).collect();
        }
        (stats.min, stats.max) = (Some(min), Some(max));
    }

    /// Narrows a period to some rows of its calendar, to which the filters on other periods have confined the rows.
    pub fn confine_to(&mut self, rows: &Range<f64>) {
        let Some((period, own)) = self.period.zip(self.calendar_rows()) else { return };
        // The rows of a period are approximate, so they must not cut values off a range that is known already.
        if own.end - own.start <= 1.1 * (rows.end - rows.start) + 4.0 {
            return;
        }
        let range =
            period.values_in(rows).map(|[min, max]| Constraint::Range(Bound::Included(min), Bound::Included(max)));
        let mut confined = match range.and_then(|range| Some((self.selectivity(&range)?, range))) {
            Some((selectivity, range)) if selectivity > 0.0 => self.filtered_values(&range, selectivity),
            _ => Self { domain: self.domain.min(((rows.end - rows.start) / period.rows).ceil()), ..self.clone() },
        };
        (confined.distinct, confined.null_fraction) = (self.distinct.min(confined.domain), self.null_fraction);
        *self = confined;
    }

    /// The frequency, among this column's values, of a value of the unique `key` that it references.
    ///
    /// Returns `None` unless every value is counted, or both columns fill most of a range.
    pub fn frequency_among<'a>(&'a self, key: &Self) -> Option<Frequency<'a>> {
        if let Some(counts) = self.counts() {
            let find = move |value: &Value| counts.binary_search_by(|count| count.value.cmp(value)).ok();
            return Some(Box::new(move |value| find(value).map_or(0.0, |index| self.frequency(&counts[index]))));
        }
        let [min, max] = self.range().filter(|_| self.has_known_shape())?;
        let axis = Axis::between(min, max)?;
        let (own, keys) = (self.stored.density?, key.stored.density.filter(|it| (0.5..1.2).contains(it))?);
        // A predicate on the key holds on both sides, and concentrates the rows on the values that pass.
        let density = own.max(keys) * (self.density()? / own).min(1.0);
        let mut bounds: Vec<f64> = self.bounds()?.iter().map(|bound| axis.position(bound)).collect::<Option<_>>()?;
        *bounds.first_mut()? -= 0.5;
        *bounds.last_mut()? += 0.5;
        let below = move |position: f64| match bounds.partition_point(|bound| *bound <= position) {
            0 => 0.0,
            next if next == bounds.len() => 1.0,
            next => {
                let part = (position - bounds[next - 1]) / (bounds[next] - bounds[next - 1]);
                ((next - 1) as f64 + part) / (bounds.len() - 1) as f64
            }
        };
        Some(Box::new(move |value| {
            axis.position(value).map_or(0.0, |at| (below(at + 0.5) - below(at - 0.5)) / density)
        }))
    }
}
