//! What a constraint lets through of one column: the share of its rows, and the values that are left.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use super::distribution::BUCKETS;
use super::histogram::Histogram;
use super::{Constraint, Distribution};
use crate::cardinality::{Method, ratio};
use crate::stats::{Column, Value, ValueCount};
use crate::units::Rows;

/// Of values asked for with common values, beyond which those asked for are taken to be equally common.
const MOST_COMPARISONS: usize = 1_000_000;

impl Distribution {
    /// The share of all rows that meet `constraint`; `None` for a range on a column whose own range is not known.
    pub fn share(&self, constraint: &Constraint) -> Option<f64> {
        let of_values = match (constraint, self.counts()) {
            (Constraint::Null, _) => return Some(self.null_share),
            (Constraint::Range(Bound::Unbounded, Bound::Unbounded), _) => 1.0,
            (_, Some(counts)) => ratio(constraint.among(counts).map(|count| count.rows.0).sum(), self.shape_rows),
            (Constraint::OneOf(values), None) => self.share_of_points(values),
            (Constraint::NoneOf(values), None) => 1.0 - self.share_of_points(values),
            (Constraint::Range(low, high), None) => {
                let (from, to) = self.extent(low, high)?;
                // A closed range that touches the column at all is taken to hold a value.
                let least = if [low, high].contains(&&Bound::Unbounded) { 0.0 } else { 1.0 / self.domain.max(1.0) };
                let counted = Histogram(&self.shape.histogram).text_share(constraint);
                if to > from { counted.unwrap_or(to - from).max(least) } else { 0.0 }
            }
        };
        Some(of_values.clamp(0.0, 1.0) * (1.0 - self.null_share))
    }

    fn share_of_point(&self, value: &Value) -> f64 {
        self.share_of_points(std::slice::from_ref(value))
    }

    /// Equality, by the first that knows: the range, the common values, the sketch, the distinct count.
    fn share_of_points(&self, values: &[Value]) -> f64 {
        let Column { min, max, most_common, sketch, .. } = &*self.shape;
        let is_possible = |value: &&Value| {
            !value.is_null()
                && min.as_ref().is_none_or(|min| min <= value)
                && max.as_ref().is_none_or(|max| max >= value)
        };
        let possible: Vec<&Value> = values.iter().filter(is_possible).collect();
        // Where there is a sketch, the paper asks nothing else.
        let common = if sketch.is_some() && self.method == Method::Classic { &[][..] } else { most_common };
        let share_of =
            |counts: &mut dyn Iterator<Item = &ValueCount>| counts.map(|count| self.share_of_count(count)).sum::<f64>();
        let asked: BTreeSet<&Value> =
            common.iter().map(|count| &count.value).filter(|value| possible.binary_search(value).is_ok()).collect();
        let average = (1.0 - share_of(&mut common.iter())).max(0.0) / (self.domain - common.len() as f64).max(1.0);
        let uncommon = possible.iter().filter(|value| !asked.contains(**value)).map(|value| {
            let Some(sketch) = sketch else { return average };
            // Other values add to every counter, so the sketch can tell only a count that stands clear of them.
            let (counted, noise) = (sketch.rows(value).0, sketch.noise().0);
            let is_crowded = self.domain > ratio(self.shape_rows, noise);
            let own = if is_crowded { counted - noise } else { counted };
            if !is_crowded || own > noise { own / self.shape_rows } else { average.min(counted / self.shape_rows) }
        });
        uncommon.sum::<f64>() + share_of(&mut common.iter().filter(|count| asked.contains(&count.value)))
    }

    /// The shares of values that lie before a range, and before its end.
    fn extent(&self, low: &Bound<Value>, high: &Bound<Value>) -> Option<(f64, f64)> {
        let bounds = self.bounds()?;
        let histogram = Histogram(&bounds);
        let below = |value: &Value, inclusive: bool| {
            let own = self.share_of_point(value);
            let share = if bounds.len() == 2 {
                // Between a bare minimum and maximum, the last value needs its room too.
                let room = if *value <= bounds[1] { 1.0 - 1.0 / self.domain.max(1.0) } else { 1.0 };
                histogram.below(value, false) * room + if inclusive { own } else { 0.0 }
            } else {
                // A value's rows lie on both sides of its place in the histogram.
                histogram.below(value, inclusive) + own.min(histogram.depth()) * if inclusive { 0.5 } else { -0.5 }
            };
            if inclusive { share.max(own) } else { share.min(1.0 - own).max(0.0) }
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

    /// The values of the rows that meet `constraint`, which are `share` of all.
    pub fn narrowed(&self, constraint: &Constraint, share: f64) -> Self {
        let common = self.shape.most_common.iter().filter(|count| constraint.allows(&count.value));
        let of_values = ratio(share, 1.0 - self.null_share);
        let mut shape = Column { most_common: common.cloned().collect(), ..self.bare_shape() };
        let domain = match (constraint, self.counts()) {
            (Constraint::Null, _) => return self.with_counts(vec![ValueCount { value: Value::Null, rows: Rows(1.0) }]),
            (Constraint::Range(Bound::Unbounded, Bound::Unbounded), _) => {
                return Self { null_share: 0.0, ..self.clone() };
            }
            (_, Some(counts)) => return self.with_counts(constraint.among(counts).cloned().collect()),
            (Constraint::OneOf(values), None) => {
                let is_cheap = values.len() * self.shape.most_common.len() < MOST_COMPARISONS;
                let share =
                    |value: &Value| if is_cheap { self.share_of_point(value) } else { f64::from(!value.is_null()) };
                let count = |value: &Value| ValueCount { value: value.clone(), rows: Rows(share(value)) };
                return self.with_counts(values.iter().map(count).collect());
            }
            (Constraint::NoneOf(values), None) => {
                (shape.min, shape.max, shape.histogram) =
                    (self.shape.min.clone(), self.shape.max.clone(), self.shape.histogram.clone());
                self.domain - values.len() as f64
            }
            (Constraint::Range(low, high), None) => {
                if let Some(((from, to), bounds)) = self.extent(low, high).zip(self.bounds()) {
                    let bound = |index| {
                        Histogram(&bounds).quantile(from + (to - from).max(0.0) * index as f64 / BUCKETS as f64)
                    };
                    shape.histogram = (0..=BUCKETS).map(bound).collect();
                    (shape.min, shape.max) = (shape.histogram.first().cloned(), shape.histogram.last().cloned());
                }
                self.domain * of_values
            }
        };
        let (shape_rows, domain) = (self.shape_rows * of_values, domain.max(1.0));
        let distinct = self.distinct * domain / self.domain.max(1.0);
        Self { shape: Arc::new(shape), shape_rows, domain, distinct, null_share: 0.0, ..self.clone() }
    }
}
