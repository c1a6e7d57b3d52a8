//! Joins. Every kind follows from three figures: the rows of the inner join, and each side's fraction with a match.
//!
//! [`predicted`] derives them from the keys' statistics, [`sampled`] combines that with a join of two samples, and
//! [`result`] turns them into the output's rows and columns. Arrays of two hold the left side, then the right.

mod composite;
mod declared;
mod predicted;
mod ranges;
mod result;
mod sampled;
mod scaling;

use super::node::{Basis, STATISTICS_SIGMA};
use super::sample::{self, RowSample, SampleJoin};
use super::statistics::Distribution;
use super::{Estimator, NodeEstimate, Relation, ratio};
use crate::logical::expr::Expr;
use crate::logical::plan::{Join, JoinKey, JoinKind, Node};

#[derive(Clone, Copy)]
struct JoinSize {
    inner: f64,
    matched: [f64; 2],
}

/// A join, with what is known of its inputs.
#[derive(Clone)]
struct JoinInputs<'a> {
    node: &'a Node,
    join: &'a Join,
    /// The non-equi conditions, with the values of their subqueries filled in.
    residual: Vec<Expr>,
    estimates: [&'a NodeEstimate; 2],
    samples: [&'a [RowSample]; 2],
    /// The growth of the key's distinct values in scaled tables: see [`scaling::align_keys`].
    key_growth: Option<f64>,
}

impl Estimator<'_> {
    pub(super) fn join(&mut self, node: &Node, join: &Join, mut sides: [Relation; 2]) -> Relation {
        let key_growth = scaling::align_keys(join, &mut sides);
        let estimates = sides.each_ref().map(|side| &side.estimate);
        let residual = join.residual.iter().map(|predicate| self.resolved(predicate)).collect();
        let inputs = JoinInputs {
            node,
            join,
            residual,
            estimates,
            samples: sides.each_ref().map(|side| &side.samples[..]),
            key_growth,
        };
        let in_range = ranges::overlapping(join, estimates, &self.fuel);
        let overlapping = JoinInputs { estimates: in_range.each_ref().map(|side| &**side), ..inputs.clone() };
        let mut estimate = overlapping.product();
        // What the statistics had to guess does not count if a sample can measure it.
        let around = std::mem::take(&mut self.guesses);
        let mut size = self.predicted(&overlapping, &estimate);
        let guesses = std::mem::replace(&mut self.guesses, around);
        size.matched = [0, 1].map(|side| size.matched[side] * ratio(in_range[side].rows.0, estimates[side].rows.0));

        let mut sample_join = inputs.best_sample_join(|_| true, &self.fuel);
        if !sample_join.as_ref().is_some_and(SampleJoin::is_exact) {
            size = inputs.looked_up(size, sample_join.is_some(), &self.fuel).unwrap_or(size);
        }
        let measured = sample_join.as_ref().and_then(|it| inputs.measured(it, size, guesses.affects_rows()));
        sample_join.take_if(|it| !it.is_exact() && measured.is_some_and(|(size, _)| inputs.exceeds_key_join(size)));
        if let Some(sample_join) = &sample_join
            && let Some((measured, sigma)) = measured
        {
            size = measured;
            estimate.add_error(if sample_join.is_exact() { Basis::Exact } else { Basis::Sample }, sigma);
        } else {
            self.guesses.extend(guesses);
            if !inputs.is_cross_product() {
                estimate.add_error(Basis::Statistics, STATISTICS_SIGMA);
            }
        }
        // A row matches at most one row of an input that is unique in the join keys.
        for side in (0..2).filter(|side| inputs.is_unique(*side)) {
            size.inner = size.inner.min(estimates[1 - side].rows.0);
        }
        // A row with a match is in at least one pair.
        size.matched =
            [0, 1].map(|side| size.matched[side].min(ratio(size.inner, estimates[side].rows.0)).clamp(0.0, 1.0));
        // With at most one match per row, the pairs are the rows that have a match.
        for side in (0..2).filter(|side| inputs.is_unique(1 - side) && !join.kind.only_probes()) {
            size.matched[side] = ratio(size.inner, estimates[side].rows.0).min(1.0);
        }
        if join.matches_once {
            let once = sample_join.as_ref().and_then(SampleJoin::rows_matched_once).unwrap_or_else(|| {
                estimate.add_error(Basis::Statistics, 0.0);
                (size.matched[0] * estimates[0].rows.0).min(size.matched[1] * estimates[1].rows.0)
            });
            size.matched = estimates.map(|input| ratio(once, input.rows.0));
        }
        self.describe_result(&inputs, &overlapping, size, &mut estimate);
        for (input, samples) in estimates.into_iter().zip(inputs.samples).filter(|_| !join.kind.only_probes()) {
            estimate.joint_counts.extend(self.joint_counts(input, samples));
        }
        if inputs.rejects_all_rows() {
            estimate.apply_selectivity(0.0);
            return Relation { estimate, samples: Vec::new() };
        }
        let samples = if join.matches_once {
            let kept = |sample: &RowSample| sample.subsampled(ratio(estimate.rows.0, estimates[0].rows.0), 0);
            Vec::from_iter(sample::best(inputs.samples[0]).map(kept))
        } else {
            self.joined_samples(&inputs, sample_join.as_ref(), size)
        };
        Relation { estimate, samples: self.without_null_keys(&inputs, samples) }
    }
}

impl JoinInputs<'_> {
    /// The estimate for the cross product of the inputs.
    fn product(&self) -> NodeEstimate {
        let [left, right] = self.estimates;
        NodeEstimate {
            rows: left.rows * right.rows.0,
            basis: left.basis.max(right.basis),
            sigma: left.sigma.hypot(right.sigma),
            columns: self.estimates.iter().flat_map(|input| input.columns.clone()).collect(),
            ..NodeEstimate::default()
        }
    }

    /// Whether no two rows of `side` have the same join keys.
    fn is_unique(&self, side: usize) -> bool {
        let keys: Vec<_> = self.join.keys.iter().filter(|key| !key.null_safe).map(|key| key.on(side)).collect();
        self.estimates[side].is_unique_in(&keys)
    }

    /// Whether the inner join is the cross product, so that there is nothing to estimate.
    fn is_cross_product(&self) -> bool {
        (self.join.keys.is_empty() && self.residual.is_empty()) || self.estimates.iter().any(|input| input.is_empty())
    }

    /// Whether the subquery of a `NOT IN` returns a null, so that no row passes.
    fn rejects_all_rows(&self) -> bool {
        let (JoinKind::NullAwareAnti, [key], []) = (self.join.kind, &self.join.keys[..], &self.residual[..]) else {
            return false;
        };
        self.values_on(key, 1).is_some_and(|values| values.null_fraction * self.estimates[1].rows.0 >= 1.0)
    }

    fn values_on(&self, key: &JoinKey, side: usize) -> Option<&Distribution> {
        self.estimates[side].get(key.on(side))
    }

    fn values(&self, key: &JoinKey) -> Option<[&Distribution; 2]> {
        Some([self.values_on(key, 0)?, self.values_on(key, 1)?])
    }
}
