//! How a column's rows spread over its values. Exact counts, most common values and histograms are all read from it.

use serde::{Deserialize, Serialize};

use super::limits::{BUCKETS, MAX_COMMON_VALUES};
use crate::stats::{ValueCount, packing};
use crate::types::Value;
use crate::types::units::Rows;

/// Rising steps, from the column's least value to its greatest. While every value has its own step, it is exact.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Distribution {
    steps: Vec<CdfStep>,
}

#[derive(Clone, Debug)]
pub struct CdfStep {
    pub value: Value,
    /// Rows known to hold the value.
    pub equal: f64,
    /// Other rows: their values lie above the step before, and not above this one.
    pub others: f64,
}

impl CdfStep {
    pub fn counted(value: Value, rows: f64) -> Self {
        Self { value, equal: rows, others: 0.0 }
    }

    fn rows(&self) -> f64 {
        self.equal + self.others
    }

    fn count(&self) -> ValueCount {
        ValueCount { value: self.value.clone(), rows: Rows(self.equal) }
    }
}

/// Steps may come in any order; those of one value add up. So two distributions merge by chaining their steps.
impl FromIterator<CdfStep> for Distribution {
    fn from_iter<I: IntoIterator<Item = CdfStep>>(steps: I) -> Self {
        let mut steps: Vec<CdfStep> = steps.into_iter().collect();
        steps.sort_by(|a, b| a.value.cmp(&b.value));
        steps.dedup_by(|later, kept| {
            let is_same = later.value == kept.value;
            if is_same {
                kept.equal += later.equal;
                kept.others += later.others;
            }
            is_same
        });
        Self { steps }
    }
}

impl Distribution {
    /// Scales a uniform sample's `hits` on each value up to the `rows` of a column with so many `distinct` values.
    pub fn from_sample(hits: &[(&Value, f64)], rows: f64, distinct: f64) -> Self {
        /// This many hits give a count to about 15%, whether or not the value stands out.
        const ENOUGH_HITS: f64 = 50.0;
        let drawn: f64 = hits.iter().map(|(_, hits)| hits).sum();
        let (scale, usual) = (rows / drawn, drawn / distinct);
        // Among thousands of equally rare values, chance alone puts some four standard deviations ahead.
        let reliable_hits = if drawn >= rows { 0.0 } else { ENOUGH_HITS.min(usual + 5.0 * usual.sqrt() + 3.0) };
        let step = |&(value, hits): &(&Value, f64)| {
            let equal = if hits >= reliable_hits { hits * scale } else { 0.0 };
            CdfStep { value: value.clone(), equal, others: hits * scale - equal }
        };
        hits.iter().map(step).collect()
    }

    /// Extends the `sampled` steps to the true extremes. Without steps, all `rows` form one bucket.
    pub fn between(min: Value, max: Value, sampled: Vec<CdfStep>, rows: f64) -> Self {
        let others = if sampled.is_empty() { rows } else { 0.0 };
        sampled.into_iter().chain([CdfStep::counted(min, 0.0), CdfStep { value: max, equal: 0.0, others }]).collect()
    }

    pub fn steps(&self) -> &[CdfStep] {
        &self.steps
    }

    pub fn rows(&self) -> f64 {
        self.steps.iter().map(CdfStep::rows).sum()
    }

    /// The rows that are known to hold `value`.
    pub fn rows_equal_to(&self, value: &Value) -> f64 {
        self.steps.binary_search_by(|step| step.value.cmp(value)).map_or(0.0, |index| self.steps[index].equal)
    }

    pub fn text_bytes(&self) -> usize {
        self.steps.iter().map(|step| if let Value::Text(text) = &step.value { text.len() } else { 0 }).sum()
    }

    /// Folds steps into their successors, until about `steps` remain. The extremes and the most common values stay.
    pub fn coarsened(&self, steps: usize) -> Self {
        let depth = self.rows() / steps as f64;
        let mut is_pinned = vec![false; self.steps.len()];
        self.by_falling_count()
            .into_iter()
            .take(MAX_COMMON_VALUES.min(steps / 4))
            .for_each(|index| is_pinned[index] = true);
        let (mut kept, mut folded) = (Vec::<CdfStep>::new(), 0.0);
        for (index, step) in self.steps.iter().enumerate() {
            let is_inner = kept.last().is_some_and(|last| last.value.is_ordered()) && !is_pinned[index];
            let next = self.steps.get(index + 1).filter(|next| next.value.is_ordered());
            if is_inner && next.is_some_and(|next| folded + step.rows() + next.others <= depth) {
                folded += step.rows();
            } else {
                kept.push(CdfStep { others: step.others + std::mem::take(&mut folded), ..step.clone() });
            }
        }
        Self { steps: kept }
    }

    pub fn min(&self) -> Option<Value> {
        self.ordered().next().map(|step| step.value.clone())
    }

    pub fn max(&self) -> Option<Value> {
        self.ordered().next_back().map(|step| step.value.clone())
    }

    pub fn counts(&self) -> Vec<ValueCount> {
        self.steps.iter().map(CdfStep::count).collect()
    }

    /// The most common of the values in more than `rows` rows.
    pub fn most_common(&self, rows: f64) -> Vec<ValueCount> {
        let common = self.by_falling_count().into_iter().map(|index| &self.steps[index]);
        common.take(MAX_COMMON_VALUES).filter(|step| step.equal > rows).map(CdfStep::count).collect()
    }

    /// The bounds of equi-depth buckets: as many as the steps can tell apart, up to [`BUCKETS`].
    pub fn histogram(&self) -> Vec<Value> {
        let (Some(min), Some(max)) = (self.min(), self.max()) else { return Vec::new() };
        let rows: f64 = self.ordered().map(CdfStep::rows).sum();
        let coarsest = self.ordered().map(|step| step.others).fold(1.0, f64::max);
        let buckets = ((rows / coarsest) as usize).clamp(1, BUCKETS);
        let (mut bounds, mut passed) = (vec![min], 0.0);
        for step in self.ordered() {
            passed += step.rows();
            while bounds.len() < buckets && passed >= rows * bounds.len() as f64 / buckets as f64 {
                bounds.push(step.value.clone());
            }
        }
        bounds.push(max);
        bounds
    }

    fn ordered(&self) -> impl DoubleEndedIterator<Item = &CdfStep> {
        self.steps.iter().filter(|step| step.value.is_ordered())
    }

    /// The indices of the steps whose count is known; among equal counts, by rising value.
    fn by_falling_count(&self) -> Vec<usize> {
        let mut indices: Vec<usize> = (0..self.steps.len()).filter(|&index| self.steps[index].equal > 0.0).collect();
        indices.sort_by(|&a, &b| self.steps[b].equal.total_cmp(&self.steps[a].equal));
        indices
    }
}

/// The stored form has one list for each field of a step, which compresses far better than a list of steps.
#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(with = "packing::rising")]
    values: Vec<Value>,
    equal: Vec<f64>,
    others: Vec<f64>,
}

impl From<Distribution> for Stored {
    fn from(distribution: Distribution) -> Self {
        let steps = distribution.steps.into_iter();
        let (values, equal, others) = steps.map(|step| (step.value, step.equal, step.others)).collect();
        Self { values, equal, others }
    }
}

impl From<Stored> for Distribution {
    fn from(stored: Stored) -> Self {
        let steps = stored.values.into_iter().zip(stored.equal).zip(stored.others);
        Self { steps: steps.map(|((value, equal), others)| CdfStep { value, equal, others }).collect() }
    }
}
