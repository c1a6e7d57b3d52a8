//! Joins of tables that were scaled to another size.
//!
//! A foreign key draws on the values of the key that it refers to, however either table was scaled. With 1,000 times
//! the customers and 1,000 times the orders, there are 1,000 times the customer keys on both sides, and each order still
//! has one customer. The samples hold the old keys only, so a join of them finds 1,000 times too many partners.

use crate::cardinality::Relation;
use crate::cardinality::statistics::Distribution;
use crate::logical::plan::Join;
use crate::stats::Scale;

/// Gives the two columns of each join key the same growth in distinct values.
///
/// Returns that growth, or `None` for a scaled composite key, whose growth its columns do not show.
pub(super) fn align_keys(join: &Join, sides: &mut [Relation; 2]) -> Option<f64> {
    let mut key_growth = Some(1.0);
    for key in &join.keys {
        let [Some(left), Some(right)] = [0, 1].map(|side| sides[side].estimate.get(key.on(side))) else { continue };
        if left.scale == Scale::NONE && right.scale == Scale::NONE {
            continue;
        }
        let larger = left.scale.distinct.max(right.scale.distinct);
        let growth = match (left.is_key, right.is_key) {
            (true, true) => larger,
            (true, false) => left.scale.distinct,
            (false, true) => right.scale.distinct,
            // A side that did not grow has no new values for the other to match.
            (false, false) => larger.min(left.scale.rows.min(right.scale.rows).max(1.0)),
        };
        key_growth = (join.keys.len() == 1).then_some(growth);
        for (side, Relation { estimate, .. }) in sides.iter_mut().enumerate() {
            let Some(values) = estimate.columns.get_mut(&key.on(side)).filter(|it| !it.is_domain_guessed) else {
                continue;
            };
            let own = growth.min(values.scale.rows.max(1.0));
            let change = own / std::mem::replace(&mut values.scale.distinct, own);
            values.domain = (values.domain * change).max(1.0);
            values.distinct *= change;
            values.clamp_to_rows(estimate.rows.0);
        }
    }
    key_growth
}

/// The domain of a composite key of scaled tables: the smaller table's new row count, if the key was unique there.
pub(super) fn composite_key_domain(pairs: &[[&Distribution; 2]]) -> Option<f64> {
    let first = pairs.first().filter(|pair| pairs.len() > 1 && pair.iter().any(|it| it.scale != Scale::NONE))?;
    let rows_before = first.map(|values| values.lineage.producer_rows / values.scale.rows);
    let parent = usize::from(rows_before[1] < rows_before[0]);
    let combinations: f64 = pairs.iter().map(|pair| pair[parent].domain / pair[parent].scale.distinct).product();
    (combinations >= 0.95 * rows_before[parent]).then_some(first[parent].lineage.producer_rows)
}
