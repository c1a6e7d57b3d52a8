//! Joins. Every kind follows from three figures: the rows of the inner join, and each side's share that has a partner.
//!
//! [`predicted`] reasons them out from the keys' statistics, [`sampled`] weighs that against a join of two draws, and
//! [`result`] says what they mean for the rows and columns. Arrays of two hold the left side, then the right.

mod predicted;
mod result;
mod sampled;
mod scaling;

use super::node::{Basis, STATISTICS_SPREAD};
use super::sample::Draw;
use super::statistics::Distribution;
use super::{Estimator, Flow, NodeEstimate, ratio};
use crate::logical::expr::Expr;
use crate::logical::plan::{Join, JoinKey, JoinKind, Node};

#[derive(Clone, Copy)]
struct Overlap {
    inner: f64,
    matched: [f64; 2],
}

/// A join, with what is known of its inputs.
struct Meeting<'a> {
    node: &'a Node,
    join: &'a Join,
    /// With the values of its subqueries filled in.
    residual: Vec<Expr>,
    inputs: [&'a NodeEstimate; 2],
    draws: [&'a [Draw]; 2],
    /// See [`scaling::align_keys`].
    key_growth: Option<f64>,
}

impl Estimator<'_> {
    pub(super) fn join(&mut self, node: &Node, join: &Join, mut sides: [Flow; 2]) -> Flow {
        let key_growth = scaling::align_keys(join, &mut sides);
        let inputs = sides.each_ref().map(|side| &side.estimate);
        let residual = join.residual.iter().map(|predicate| self.resolved(predicate)).collect();
        let meeting =
            Meeting { node, join, residual, inputs, draws: sides.each_ref().map(|side| &side.draws[..]), key_growth };
        let mut estimate = meeting.product();
        // What the statistics had to guess does not count if a sample can measure it.
        let around = std::mem::take(&mut self.guesses);
        let mut overlap = self.predicted(&meeting, &estimate);
        let guesses = std::mem::replace(&mut self.guesses, around);

        let pairing = meeting.best_pairing(|_| true, &self.fuel);
        if let Some(pairing) = &pairing
            && let Some((measured, spread)) = meeting.measured(pairing, overlap, guesses.affects_rows())
        {
            overlap = measured;
            estimate.weaken(if pairing.is_exact() { Basis::Exact } else { Basis::Sample }, spread);
        } else {
            self.guesses.extend(guesses);
            if !meeting.is_product() {
                estimate.weaken(Basis::Statistics, STATISTICS_SPREAD);
            }
        }
        // A row with a partner is in at least one pair.
        overlap.matched =
            [0, 1].map(|side| overlap.matched[side].min(ratio(overlap.inner, inputs[side].rows.0)).clamp(0.0, 1.0));
        self.describe(&meeting, overlap, &mut estimate);
        if meeting.is_void() {
            estimate.thin(0.0);
            return Flow { estimate, draws: Vec::new() };
        }
        let draws = self.joined_draws(&meeting, pairing.as_ref(), overlap);
        Flow { estimate, draws: self.without_null_keys(&meeting, draws) }
    }
}

impl Meeting<'_> {
    /// Every row with every other.
    fn product(&self) -> NodeEstimate {
        let [left, right] = self.inputs;
        NodeEstimate {
            rows: left.rows * right.rows.0,
            basis: left.basis.max(right.basis),
            spread: left.spread.hypot(right.spread),
            columns: self.inputs.iter().flat_map(|input| input.columns.clone()).collect(),
            ..NodeEstimate::default()
        }
    }

    /// Whether the inner join is that product, so that there is nothing to estimate.
    fn is_product(&self) -> bool {
        (self.join.keys.is_empty() && self.residual.is_empty()) || self.inputs.iter().any(|input| input.is_empty())
    }

    /// Whether `NOT IN` meets a null, and so keeps no row at all.
    fn is_void(&self) -> bool {
        let (JoinKind::NullAwareAnti, [key], []) = (self.join.kind, &self.join.keys[..], &self.residual[..]) else {
            return false;
        };
        self.values_on(key, 1).is_some_and(|values| values.null_share * self.inputs[1].rows.0 >= 1.0)
    }

    fn values_on(&self, key: &JoinKey, side: usize) -> Option<&Distribution> {
        self.inputs[side].get(key.on(side))
    }

    fn values(&self, key: &JoinKey) -> Option<[&Distribution; 2]> {
        Some([self.values_on(key, 0)?, self.values_on(key, 1)?])
    }
}
