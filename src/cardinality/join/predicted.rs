//! A join from distinct counts: the side with fewer values finds all of them on the other, as in System R.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::scaling::composite_key_domain;
use super::{Meeting, Overlap};
use crate::cardinality::guesses::Missing;
use crate::cardinality::statistics::{Distribution, left_after};
use crate::cardinality::{Estimator, Method, NodeEstimate, ratio};
use crate::logical::expr::Expr;
use crate::logical::plan::NodeId;
use crate::stats::Value;

/// Among so many keys, a column looks for the table that looked its own up.
const MOST_RELATED_KEYS: usize = 16;

/// What the keys alone say.
struct Equality {
    /// That the keys of two rows are equal, if none is null.
    chance: f64,
    /// The combinations of values that the keys draw on.
    domain: f64,
    /// The share of each side's rows that can find a partner, having no null key.
    present: [f64; 2],
}

impl Estimator<'_> {
    pub(super) fn predicted(&mut self, meeting: &Meeting, product: &NodeEstimate) -> Overlap {
        let Equality { chance, domain, present } = self.equality(meeting);
        let by_keys = product.rows.0 * chance * present[0] * present[1];
        let passing = self.residual_share(meeting, product);
        let matched = [0, 1].map(|side| {
            let (keys, other) = (meeting.join.keys_of(1 - side), meeting.inputs[1 - side]);
            let is_guessed = keys.iter().any(|key| other.get(*key).is_some_and(|values| values.is_domain_guessed));
            let offered = if is_guessed {
                // The values that so many rows hit, scaled so that one row for each value hits them all.
                -domain * (-other.rows.0 / domain).exp_m1() / (1.0 - (-1f64).exp())
            } else {
                other.groups(&keys).0
            };
            let rows = meeting.inputs[side].rows.0;
            ratio(left_after(rows * present[side] * (offered / domain).min(1.0), by_keys, passing), rows)
        });
        Overlap { inner: by_keys * passing, matched }
    }

    fn equality(&mut self, meeting: &Meeting) -> Equality {
        let mut by_tables: BTreeMap<_, Vec<[&Distribution; 2]>> = BTreeMap::new();
        let mut present = [1.0; 2];
        for key in &meeting.join.keys {
            let Some(pair) = meeting.values(key) else { continue };
            by_tables.entry([0, 1].map(|side| meeting.table_of(pair[side], side))).or_default().push(pair);
            present = [0, 1].map(|side| present[side] * if key.null_safe { 1.0 } else { 1.0 - pair[side].null_share });
            for values in pair.iter().filter(|values| values.is_domain_guessed) {
                self.guesses.of_column(values, Missing::Distinct);
            }
        }
        let (mut chance, mut domain) = (1.0, 1.0);
        for pairs in by_tables.values() {
            let together = composite_key_domain(pairs).unwrap_or_else(|| composite_domain(pairs));
            let is_weighed = pairs.len() == 1
                && self.method == Method::Sampled
                && self.fuel.burn(4 * pairs[0].iter().map(|values| values.common().len()).sum::<usize>()).is_some();
            chance *= if is_weighed { equal_chance(pairs[0], together) } else { 1.0 / together };
            domain *= together;
        }
        Equality { chance, domain, present }
    }

    /// Of the pairs with equal keys, those that pass the rest of the condition.
    fn residual_share(&mut self, meeting: &Meeting, product: &NodeEstimate) -> f64 {
        let share = |predicate: &Expr| {
            // What an OR implies for one side was applied there already.
            let sides = meeting.inputs.iter().zip(meeting.join.kind.keeps_unmatched()).filter(|(_, keeps)| !keeps);
            let implied = sides.filter_map(|(input, _)| predicate.implied_on(&|column| input.get(column).is_some()));
            let mut reasoner = self.reasoner(meeting.node, product);
            let applied: f64 = implied.map(|implied| reasoner.share(&implied)).product();
            ratio(reasoner.share(predicate), applied).min(1.0)
        };
        meeting.residual.iter().map(share).product()
    }
}

impl Meeting<'_> {
    /// The table of a key on `side`. A table that another key's looked up counts as part of that.
    fn table_of(&self, values: &Distribution, side: usize) -> NodeId {
        let tables = self.join.keys.iter().filter_map(|key| Some(self.values_on(key, side)?.lineage.table));
        let lineage = values.lineage;
        tables.take(MOST_RELATED_KEYS).find(|table| lineage.looked_up_by == Some(*table)).unwrap_or(lineage.table)
    }
}

/// The columns of a composite key are not independent: together they have no more values than a table has rows.
fn composite_domain(pairs: &[[&Distribution; 2]]) -> f64 {
    let domains = pairs.iter().map(|pair| shared_domain(*pair));
    let table_rows = |side: usize| pairs.iter().map(|pair| pair[side].lineage.rows).fold(0.0, f64::max);
    domains.clone().product::<f64>().min(table_rows(0)).min(table_rows(1)).max(domains.fold(1.0, f64::max))
}

/// The values that two key columns draw on. Without distinct counts, the smaller table is the one looked up.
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

/// The chance that two keys are equal. Values that are common on both sides can make most of a join.
fn equal_chance([left, right]: [&Distribution; 2], domain: f64) -> f64 {
    let on_left: FxHashMap<&Value, f64> =
        left.common().iter().map(|count| (&count.value, left.share_of_count(count))).collect();
    let shared =
        right.common().iter().filter_map(|count| Some((*on_left.get(&count.value)?, right.share_of_count(count))));
    let [mut equal, mut count, mut left_share, mut right_share] = [0.0; 4];
    for (a, b) in shared {
        (equal, count, left_share, right_share) = (equal + a * b, count + 1.0, left_share + a, right_share + b);
    }
    if left.counts().is_some() && right.counts().is_some() {
        return equal;
    }
    equal + (1.0 - left_share).max(0.0) * (1.0 - right_share).max(0.0) / (domain - count).max(1.0)
}
