//! Join keys of several columns, which are rarely independent: together they identify a row of one of the tables.
//!
//! Which table that is decides the result. Each line item has one row of `partsupp`, the smaller table, so that join
//! returns the rows of the larger. Each return has one sale, in the larger table, so that join returns the smaller.

use super::predicted::shared_domain;
use crate::cardinality::statistics::Distribution;

/// Distinct counts come from sketches, so they must differ by this factor to show that one side lacks values.
const SIGNIFICANT_RATIO: f64 = 1.15;

type Pair<'a> = [&'a Distribution; 2];

/// The number of combinations that the keys can take. On each side, they all come from one table.
///
/// `unique` is the side that is declared unique in them, if any.
pub(super) fn domain(pairs: &[Pair], unique: Option<usize>) -> f64 {
    if let [pair] = pairs {
        return shared_domain(*pair);
    }
    // A primary key has no nulls, so a column that has some on both sides is not part of one.
    let (nullable, key): (Vec<Pair>, Vec<Pair>) =
        pairs.iter().partition(|pair| unique.is_none() && pair.iter().all(|values| values.stored.has_nulls));
    let independent = |pairs: &[Pair]| pairs.iter().map(|pair| shared_domain(*pair)).product::<f64>();
    let Some(first) = key.first() else { return independent(&nullable) };
    let referenced_rows = first[referenced_side(&key, unique)].lineage.producer_rows;
    // A predicate on a key column, which holds on both sides, leaves only a part of the referenced rows to match.
    let remaining = |pair: &Pair| {
        let is_known = pair.iter().all(|values| !values.is_domain_guessed);
        let stored = pair[0].stored.distinct.max(pair[1].stored.distinct).max(1.0);
        if is_known { (shared_domain(*pair) / stored).min(1.0) } else { 1.0 }
    };
    let rows = referenced_rows * key.iter().map(remaining).product::<f64>();
    let finest = pairs.iter().map(|pair| shared_domain(*pair)).fold(1.0, f64::max);
    // Once the key identifies a row, it determines the other columns.
    if independent(&key) >= 0.95 * rows { rows.max(finest) } else { independent(pairs) }
}

/// The side whose combinations contain the other's: the one with more values, the unique one, or the smaller table.
fn referenced_side(key: &[Pair], unique: Option<usize>) -> usize {
    let has_more_values = |side: usize| {
        let known = key.iter().filter(|pair| pair.iter().all(|values| !values.is_domain_guessed));
        known.into_iter().any(|pair| pair[side].stored.distinct > SIGNIFICANT_RATIO * pair[1 - side].stored.distinct)
    };
    let smaller = usize::from(key[0][1].lineage.producer_rows < key[0][0].lineage.producer_rows);
    let likely = unique.unwrap_or(smaller);
    if has_more_values(1 - likely) && !has_more_values(likely) { 1 - likely } else { likely }
}
