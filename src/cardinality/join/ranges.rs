//! The ranges of join keys. Only the rows in the range that both sides cover can match.
//!
//! System R's formula assumes that the side with fewer values finds all of them on the other. That holds within the
//! shared range, so each input is first restricted to it, as if by a filter on its key.

use std::borrow::Cow;
use std::ops::Bound;

use super::{JoinInputs, JoinSize};
use crate::cardinality::sample::{self, Prior};
use crate::cardinality::statistics::{Constraint, Distribution};
use crate::cardinality::{Method, NodeEstimate, ratio};
use crate::logical::eval::Fuel;
use crate::logical::plan::{Join, JoinKey};
use crate::stats::Scale;
use crate::types::Value;

/// The ranges of a join's further keys are ignored.
const MAX_KEYS: usize = 8;
/// A range that keeps more than this fraction of the rows and values is not worth applying.
const MAX_SELECTIVITY: f64 = 0.99;
/// At most this many sampled keys are looked up in the other side's statistics.
const MAX_LOOKUPS: usize = 4_096;

/// Each input, restricted to the rows whose keys lie within the other's range.
pub(super) fn overlapping<'a>(join: &Join, inputs: [&'a NodeEstimate; 2], fuel: &Fuel) -> [Cow<'a, NodeEstimate>; 2] {
    let mut inputs = inputs.map(Cow::Borrowed);
    for key in join.keys.iter().filter(|key| !key.null_safe).take(MAX_KEYS) {
        let Some([low, high]) = shared_range(key, &inputs) else { continue };
        for (side, input) in inputs.iter_mut().enumerate() {
            let is_wider = |values: &&Distribution| values.range().is_some_and(|[min, max]| *min < low || *max > high);
            let Some(values) = input.get(key.on(side)).filter(is_wider).filter(|it| it.has_known_shape()) else {
                continue;
            };
            let range = Constraint::Range(Bound::Included(low.clone()), Bound::Included(high.clone()));
            let selectivity = fuel.burn(2 * values.common().len()).and_then(|()| values.selectivity(&range));
            let Some(selectivity) = selectivity.filter(|it| *it < MAX_SELECTIVITY * (1.0 - values.null_fraction))
            else {
                continue;
            };
            let restricted = values.filtered_values(&range, selectivity);
            input.to_mut().apply_filter(selectivity, &[key.on(side)], vec![(key.on(side), restricted, selectivity)]);
        }
    }
    inputs
}

/// Returns `None` for disjoint ranges too. Nobody joins for nothing, so those mean that one side's statistics are old.
fn shared_range(key: &JoinKey, inputs: &[Cow<NodeEstimate>; 2]) -> Option<[Value; 2]> {
    let range = |side: usize| {
        let values = inputs[side].get(key.on(side))?;
        // Scaling a table changes its distinct counts, but not its ranges.
        let is_true = values.scale == Scale::NONE && values.density().is_none_or(|density| density <= 1.2);
        values.range().filter(|[min, _]| is_true && values.method == Method::Sampled && min.as_number().is_some())
    };
    let ([left_min, left_max], [right_min, right_max]) = (range(0)?, range(1)?);
    let (low, high) = (left_min.max(right_min), left_max.min(right_max));
    (low <= high).then(|| [low.clone(), high.clone()])
}

impl JoinInputs<'_> {
    /// Corrects the prediction for a filtered dimension, by looking its sampled keys up in the other side's statistics.
    ///
    /// This finds that December has more than its share of sales, even if the sales are only declared.
    pub(super) fn looked_up(&self, predicted: JoinSize, has_sample_join: bool, fuel: &Fuel) -> Option<JoinSize> {
        let [key] = &self.join.keys[..] else { return None };
        let pair = self.values(key).filter(|_| self.residual.is_empty() && !key.null_safe)?;
        let is_filtered_key = |values: &Distribution| values.is_key && values.lineage.surviving < values.lineage.rows;
        let side = [1, 0].into_iter().find(|side| is_filtered_key(pair[*side]))?;
        let (own, other) = (pair[side], pair[1 - side]);
        let is_informative = if other.counts().is_some() { own.counts().is_none() } else { !has_sample_join };
        if !is_informative || pair.iter().any(|values| values.scale != Scale::NONE) {
            return None;
        }
        let frequency = other.frequency_among(own)?;
        let sample = sample::best(self.samples[side]).filter(|sample| sample.is_real)?;
        fuel.burn(sample.len / 4 + 8 * sample.len.min(MAX_LOOKUPS))?;
        let sample = sample.subsampled(ratio(MAX_LOOKUPS as f64, sample.len as f64), 0);
        let keys = sample.column(key.on(side))?;
        let frequencies = keys.codes.iter().map(|code| frequency(&keys.dictionary[*code as usize]));
        let pairs = self.estimates[0].rows.0 * self.estimates[1].rows.0 * (1.0 - other.null_fraction);
        let measurement = sample.mean((0..).zip(frequencies)).filter(|it| it.value > 0.0)?;
        let (inner, _) = measurement.times(pairs).combined_with(predicted.inner, Prior::Independence);
        let correction = Some(inner / predicted.inner).filter(|correction| correction.is_finite())?;
        let mut matched = predicted.matched;
        matched[1 - side] = (matched[1 - side] * correction).min(1.0);
        Some(JoinSize { inner, matched })
    }
}
