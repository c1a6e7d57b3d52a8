//! A join from distinct counts: the side with fewer values finds all of them on the other, as in System R.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::scaling::composite_key_domain;
use super::{JoinInputs, JoinSize, composite};
use crate::cardinality::guesses::Missing;
use crate::cardinality::statistics::{Distribution, distinct_after_filter};
use crate::cardinality::{Estimator, Method, NodeEstimate, ratio};
use crate::logical::expr::{Expr, Kind};

use crate::types::Value;

/// What the statistics of the equi-join keys predict.
struct Equality {
    /// The probability that two rows without null keys have equal keys.
    chance: f64,
    /// The number of value combinations that the keys can take.
    domain: f64,
    /// The fraction of each side's rows that have no null key, and so can match.
    present: [f64; 2],
}

impl Estimator<'_> {
    pub(super) fn predicted(&mut self, inputs: &JoinInputs, product: &NodeEstimate) -> JoinSize {
        let Equality { chance, domain, present } = self.equality(inputs);
        let by_keys = product.rows.0 * chance * present[0] * present[1];
        let passing = self.residual_selectivity(inputs, product);
        let matched = [0, 1].map(|side| {
            let (keys, other) = (inputs.join.keys_of(1 - side), inputs.estimates[1 - side]);
            let is_guessed = keys.iter().any(|key| other.get(*key).is_some_and(|values| values.is_domain_guessed));
            let offered = if is_guessed {
                // This is the expected number of values hit, scaled so that one row per value hits them all.
                -domain * (-other.rows.0 / domain).exp_m1() / (1.0 - (-1f64).exp())
            } else {
                other.groups(&keys).0
            };
            let rows = inputs.estimates[side].rows.0;
            ratio(distinct_after_filter(rows * present[side] * (offered / domain).min(1.0), by_keys, passing), rows)
        });
        JoinSize { inner: by_keys * passing, matched }
    }

    fn equality(&mut self, inputs: &JoinInputs) -> Equality {
        let mut by_tables: BTreeMap<_, Vec<[&Distribution; 2]>> = BTreeMap::new();
        let mut present = [1.0; 2];
        for key in &inputs.join.keys {
            let Some(pair) = inputs.values(key) else { continue };
            by_tables.entry(pair.map(|values| values.lineage.producer)).or_default().push(pair);
            present =
                [0, 1].map(|side| present[side] * if key.null_safe { 1.0 } else { 1.0 - pair[side].null_fraction });
        }
        let (mut chance, mut domain) = (1.0, 1.0);
        for pairs in by_tables.values() {
            let referenced = self.referenced_side(pairs);
            let unique = referenced.or_else(|| self.declared_unique_side(pairs));
            let mut guessed = pairs.iter().flatten().filter(|values| values.is_domain_guessed).peekable();
            let together = match referenced {
                Some(side) if guessed.peek().is_some() && (pairs.len() > 1 || pairs[0][side].is_domain_guessed) => {
                    pairs[0][side].lineage.producer_rows.max(1.0)
                }
                _ => composite_key_domain(pairs).unwrap_or_else(|| composite::domain(pairs, unique)),
            };
            for values in guessed.filter(|_| referenced.is_none()) {
                self.guesses.of_column(values, Missing::Distinct);
            }
            let is_weighed = pairs.len() == 1
                && self.method == Method::Sampled
                && self.fuel.burn(4 * pairs[0].iter().map(|values| values.common().len()).sum::<usize>()).is_some();
            chance *= if is_weighed { equality_selectivity(pairs[0], together) } else { 1.0 / together };
            domain *= together;
        }
        Equality { chance, domain, present }
    }

    /// The selectivity of the non-equi conditions among the pairs with equal keys.
    fn residual_selectivity(&mut self, inputs: &JoinInputs, product: &NodeEstimate) -> f64 {
        let selectivity = |predicate: &Expr| {
            // The optimiser has already pushed down what an OR implies for one side.
            let sides = inputs.estimates.iter().zip(inputs.join.kind.keeps_unmatched()).filter(|(_, keeps)| !keeps);
            let sides = sides.filter(|_| predicate.kind == Kind::Or);
            let implied = sides.filter_map(|(input, _)| predicate.implied_on(&|column| input.get(column).is_some()));
            let mut expr_estimator = self.expr_estimator(inputs.node, product);
            let applied: f64 = implied.map(|implied| expr_estimator.selectivity(&implied)).product();
            ratio(expr_estimator.selectivity(predicate), applied).min(1.0)
        };
        // The comparisons are estimated together, because two of them may form a band.
        let (comparisons, others): (Vec<Expr>, Vec<Expr>) =
            inputs.residual.iter().cloned().partition(|predicate| matches!(predicate.kind, Kind::Compare(_)));
        others.iter().chain([&Expr::all(comparisons)]).map(selectivity).product()
    }
}

/// The domain that two key columns share. Without distinct counts, the smaller table is assumed to be referenced.
pub fn shared_domain(pair: [&Distribution; 2]) -> f64 {
    let [left, right] = pair.map(Distribution::domain_as_key);
    match pair.map(|values| values.is_domain_guessed) {
        [false, false] => left.max(right),
        [true, true] => left.min(right),
        [true, false] => right,
        [false, true] => left,
    }
    .max(1.0)
}

/// The probability that two keys are equal. Values that are common on both sides can make most of a join.
fn equality_selectivity([left, right]: [&Distribution; 2], domain: f64) -> f64 {
    let on_left: FxHashMap<&Value, f64> =
        left.common().iter().map(|count| (&count.value, left.frequency(count))).collect();
    let shared = right.common().iter().filter_map(|count| Some((*on_left.get(&count.value)?, right.frequency(count))));
    let [mut equal, mut count, mut left_frequency, mut right_frequency] = [0.0; 4];
    for (a, b) in shared {
        (equal, count, left_frequency, right_frequency) =
            (equal + a * b, count + 1.0, left_frequency + a, right_frequency + b);
    }
    if left.counts().is_some() && right.counts().is_some() {
        return equal;
    }
    equal + (1.0 - left_frequency).max(0.0) * (1.0 - right_frequency).max(0.0) / (domain - count).max(1.0)
}
