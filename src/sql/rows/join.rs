//! Joins. Every kind follows from three figures: the rows of the inner join, and each side's share that has a partner.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::guesses::{Guesses, Missing};
use super::node::{Basis, STATISTICS_SPREAD};
use super::sample::{self, Draw, Pairing, StandIn};
use super::statistics::{Distribution, left_after};
use super::{Estimator, Flow, Method, NodeEstimate, Use};
use crate::sql::expr::{Expr, Kind};
use crate::sql::plan::{ColumnId, Join, JoinKind, Node};
use crate::stats::{DataType, Value, ValueCount};
use crate::units::Rows;

/// A draw with fewer rows than this says little to the operators above.
const FEW_ROWS: usize = 200;

const MOST_RELATED_KEYS: usize = 16;

/// Arrays of two hold the left side, then the right.
#[derive(Clone, Copy)]
struct Overlap {
    inner: f64,
    matched: [f64; 2],
}

impl Estimator<'_> {
    pub(super) fn join(&mut self, node: &Node, join: &Join, sides: [Flow; 2]) -> Flow {
        let inputs = [&sides[0].estimate, &sides[1].estimate];
        let residual: Vec<Expr> = join.residual.iter().map(|predicate| self.resolved(predicate)).collect();
        let mut estimate = NodeEstimate {
            rows: inputs[0].rows * inputs[1].rows.0,
            basis: inputs[0].basis.max(inputs[1].basis),
            spread: inputs[0].spread.hypot(inputs[1].spread),
            columns: inputs.iter().flat_map(|input| input.columns.clone()).collect(),
            ..NodeEstimate::default()
        };
        let around = std::mem::take(&mut self.guesses);
        let predicted = self.predict(node, join, &residual, inputs, &estimate);
        let guesses = std::mem::replace(&mut self.guesses, around);

        let pairs = sides[0].draws.iter().flat_map(|left| sides[1].draws.iter().map(move |right| [left, right]));
        let pairing = self.best_pairing(pairs, join, &residual);
        let mut overlap =
            match pairing.as_ref().and_then(|pairing| measured(pairing, join, inputs, predicted, &guesses)) {
                Some((overlap, spread)) => {
                    estimate.weaken(
                        if pairing.as_ref().is_some_and(Pairing::is_exact) { Basis::Exact } else { Basis::Sample },
                        spread,
                    );
                    overlap
                }
                None => {
                    self.guesses.extend(guesses);
                    let is_product =
                        (join.keys.is_empty() && residual.is_empty()) || inputs.iter().any(|input| input.is_empty());
                    estimate.weaken(
                        if is_product { Basis::Exact } else { Basis::Statistics },
                        if is_product { 0.0 } else { STATISTICS_SPREAD },
                    );
                    predicted
                }
            };
        // A row with a partner is in at least one pair.
        overlap.matched = [0, 1].map(|side| {
            overlap.matched[side].min(overlap.inner / inputs[side].rows.0.max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
        });
        let is_void = join.kind == JoinKind::NullAwareAnti && meets_null(join, inputs);
        self.describe(node, join, inputs, overlap, &mut estimate);
        if is_void {
            estimate.thin(0.0);
            return Flow { estimate, draws: Vec::new() };
        }
        let mut draws = self.joined_draws(node, join, &residual, &sides, pairing.as_ref(), overlap);
        if let (JoinKind::NullAwareAnti, Some(key), false) = (join.kind, join.keys.first(), inputs[1].is_empty()) {
            let is_known = [Expr::predicate(Kind::IsNull, vec![self.plan.columns.reference(key.left)]).negated()];
            let known = |draw: &Draw| Some(draw.take(&draw.passing(&is_known, draw.all_rows(), &self.fuel)?));
            draws = draws.iter().filter_map(known).collect();
        }
        Flow { estimate, draws }
    }

    /// From distinct counts: the side with fewer values finds all of them on the other (containment, as in System R).
    fn predict(
        &mut self,
        node: &Node,
        join: &Join,
        residual: &[Expr],
        inputs: [&NodeEstimate; 2],
        product: &NodeEstimate,
    ) -> Overlap {
        let mut by_tables: BTreeMap<_, Vec<[&Distribution; 2]>> = BTreeMap::new();
        let mut present = [1.0; 2];
        for key in &join.keys {
            let Some(pair) = inputs[0].get(key.left).zip(inputs[1].get(key.right)).map(<[_; 2]>::from) else {
                continue;
            };
            // A table that another looked up counts as part of it.
            let table = |side: usize| {
                let lineage = pair[side].lineage;
                let tables = join
                    .keys
                    .iter()
                    .filter_map(|key| Some(inputs[side].get([key.left, key.right][side])?.lineage.table));
                tables
                    .take(MOST_RELATED_KEYS)
                    .find(|table| lineage.looked_up_by == Some(*table))
                    .unwrap_or(lineage.table)
            };
            by_tables.entry([table(0), table(1)]).or_default().push(pair);
            present = [0, 1].map(|side| present[side] * if key.null_safe { 1.0 } else { 1.0 - pair[side].null_share });
            pair.iter()
                .filter(|values| values.is_domain_guessed)
                .for_each(|values| self.guesses.of_column(values, Missing::Distinct));
        }
        let (mut chance, mut domain) = (1.0, 1.0);
        for pairs in by_tables.values() {
            // The columns of a composite key are not independent: together they have no more values than a table has rows.
            let domains = pairs.iter().map(|pair| shared_domain(*pair));
            let smaller_table = (0..2)
                .map(|side| pairs.iter().map(|pair| pair[side].lineage.rows).fold(0.0, f64::max))
                .fold(f64::MAX, f64::min);
            let together = domains.clone().product::<f64>().min(smaller_table).max(domains.fold(1.0, f64::max));
            let is_weighed = pairs.len() == 1
                && self.method == Method::Sampled
                && self.fuel.burn(4 * pairs[0].iter().map(|values| values.common().len()).sum::<usize>()).is_some();
            chance *= if is_weighed { equal_chance(pairs[0], together) } else { 1.0 / together };
            domain *= together;
        }
        let by_keys = product.rows.0 * chance * present[0] * present[1];

        let mut passing = 1.0;
        for predicate in residual {
            // What an OR implies for one side was applied there already.
            let sides = inputs.iter().zip(join.kind.keeps_unmatched()).filter(|(_, keeps)| !keeps);
            let implied: Vec<Expr> =
                sides.filter_map(|(input, _)| predicate.implied_on(&|column| input.get(column).is_some())).collect();
            let mut reasoner = self.reasoner(node, product);
            let applied: f64 = implied.iter().map(|implied| reasoner.share(implied)).product();
            passing *= (reasoner.share(predicate) / applied.max(f64::MIN_POSITIVE)).min(1.0);
        }
        let matched = [0, 1].map(|side| {
            let keys: Vec<ColumnId> = join.keys.iter().map(|key| [key.right, key.left][side]).collect();
            let other = inputs[1 - side];
            let is_guessed = keys.iter().any(|key| other.get(*key).is_some_and(|values| values.is_domain_guessed));
            let offered = if is_guessed {
                -domain * (-other.rows.0 / domain).exp_m1() / (1.0 - (-1f64).exp())
            } else {
                other.groups(&keys).0
            };
            let with_key = inputs[side].rows.0 * present[side] * (offered / domain).min(1.0);
            left_after(with_key, by_keys, passing) / inputs[side].rows.0.max(f64::MIN_POSITIVE)
        });
        Overlap { inner: by_keys * passing, matched }
    }

    fn best_pairing<'d>(
        &self,
        pairs: impl Iterator<Item = [&'d Draw; 2]>,
        join: &Join,
        residual: &[Expr],
    ) -> Option<Pairing> {
        let can_test = |pair: &[&Draw; 2]| {
            residual.iter().flat_map(Expr::columns).all(|column| pair.iter().any(|draw| draw.has(column)))
        };
        let promising = pairs.filter(can_test).filter_map(|pair| Some((pair, Pairing::promise(pair, join)?)));
        let (best, _) = promising.reduce(|best, next| if next.1 > best.1 { next } else { best })?;
        Pairing::new(best, join, residual, &self.fuel)
    }

    /// Sets the rows and columns of the result.
    fn describe(
        &mut self,
        node: &Node,
        join: &Join,
        inputs: [&NodeEstimate; 2],
        overlap: Overlap,
        result: &mut NodeEstimate,
    ) {
        let keeps = join.kind.keeps_unmatched();
        let alone =
            [0, 1].map(|side| if keeps[side] { inputs[side].rows.0 * (1.0 - overlap.matched[side]) } else { 0.0 });
        let left_rows = inputs[0].rows.0;
        let null_keys = join.keys.first().and_then(|key| inputs[0].get(key.left)).map_or(0.0, |key| key.null_share);
        let (rows, kept) = match join.kind {
            JoinKind::Semi => (left_rows * overlap.matched[0], overlap.matched),
            JoinKind::Anti => (alone[0], [1.0 - overlap.matched[0], 0.0]),
            JoinKind::NullAwareAnti => ((alone[0] - left_rows * null_keys).max(0.0), [1.0 - overlap.matched[0], 0.0]),
            JoinKind::Mark(_) => (left_rows, [1.0, 0.0]),
            _ => (
                overlap.inner + alone[0] + alone[1],
                [0, 1].map(|side| if keeps[side] { 1.0 } else { overlap.matched[side] }),
            ),
        };
        result.rows = Rows(rows);
        for (column, values) in &mut result.columns {
            let side = usize::from(inputs[0].get(*column).is_none());
            values.thin(inputs[side].rows.0, kept[side]);
        }
        if matches!(join.kind, JoinKind::Inner | JoinKind::Semi | JoinKind::Left | JoinKind::Right) {
            equate_keys(join, inputs, result);
        }
        for (column, values) in result.columns.iter_mut().filter(|_| !join.kind.only_probes()) {
            values.pad(alone[usize::from(inputs[0].get(*column).is_some())] / rows.max(f64::MIN_POSITIVE));
        }
        if let JoinKind::Mark(column) = join.kind {
            let count = |truth: bool, share: f64| ValueCount { value: Value::Bool(truth), rows: Rows(share) };
            let marks = self.reasoner(node, result).unknown_values(&DataType::Boolean);
            result.columns.insert(
                column,
                marks.with_counts(vec![count(false, 1.0 - overlap.matched[0]), count(true, overlap.matched[0])]),
            );
        }
    }

    /// A general draw of the result, and one for each key that an operator above joins or groups by.
    fn joined_draws(
        &self,
        node: &Node,
        join: &Join,
        residual: &[Expr],
        sides: &[Flow; 2],
        measured: Option<&Pairing>,
        overlap: Overlap,
    ) -> Vec<Draw> {
        let mut draws: Vec<Draw> = measured.and_then(|pairing| pairing.result(join.kind)).into_iter().collect();
        if node.output.iter().all(|column| self.use_of(*column) == Use::Carried)
            || draws.first().is_some_and(Draw::is_whole)
        {
            return draws;
        }
        let stand_in = |side: usize, draw: &Draw| {
            let other = &sides[1 - side];
            // A few donors cannot stand for a column of many values.
            let donors = sample::best(&other.draws).map(|donors| {
                let is_few = |column| {
                    other
                        .estimate
                        .get(column)
                        .is_some_and(|values| donors.is_whole() || values.distinct * 8.0 <= donors.len as f64)
                };
                donors.only(&|column| {
                    node.has(column)
                        && is_few(column)
                        && !join.keys.iter().any(|key| [key.left, key.right].contains(&column))
                })
            });
            let matched = overlap.matched[side];
            let partners = overlap.inner / (sides[side].estimate.rows.0 * matched).max(f64::MIN_POSITIVE);
            StandIn { join, side, matched, partners, donors, salt: node.id.0 as u64 }.result(draw, &self.fuel)
        };
        for side in 0..2 {
            for draw in &sides[side].draws {
                let partners = join.keys.iter().filter(|key| draw.whole_keys().contains(&[key.left, key.right][side]));
                let equal = draw.whole_keys().iter().copied().chain(partners.map(|key| [key.right, key.left][side]));
                let wanted: Vec<ColumnId> = equal.filter(|key| node.has(*key) && self.is_drawn_by(*key)).collect();
                if wanted.is_empty() || draws.iter().any(|have| have.has_whole_groups(&wanted)) {
                    continue;
                }
                let pairs =
                    sides[1 - side].draws.iter().map(|other| if side == 0 { [draw, other] } else { [other, draw] });
                let real =
                    self.best_pairing(pairs.filter(|pair| Pairing::completes(*pair, side, join)), join, residual);
                draws.extend(real.and_then(|pairing| pairing.result(join.kind)).or_else(|| stand_in(side, draw)));
            }
        }
        if draws.iter().all(|draw| draw.len < FEW_ROWS) {
            draws.extend((0..2).filter_map(|side| stand_in(side, sample::best(&sides[side].draws)?)));
        }
        draws
    }
}

/// The figures of a pairing weighed against those `predicted`, with the spread of the one that decides the result.
fn measured(
    pairing: &Pairing,
    join: &Join,
    inputs: [&NodeEstimate; 2],
    predicted: Overlap,
    guesses: &Guesses,
) -> Option<(Overlap, f64)> {
    let present = [0, 1].map(|side| {
        let keys = join.keys.iter().filter_map(|key| inputs[side].get([key.left, key.right][side]));
        if pairing.lacks_null_keys() { keys.map(|key| 1.0 - key.null_share).fold(1.0, f64::min) } else { 1.0 }
    });
    let rows = [0, 1].map(|side| inputs[side].rows.0 * present[side]);
    let (inner, inner_spread) = pairing.inner_rows(rows)?.against(predicted.inner, guesses.is_fresh());
    let matched = [0, 1].map(|side| {
        let is_needed = side == 0 || !join.kind.only_probes();
        let Some([with, without]) = is_needed.then(|| pairing.shares(side, rows)).flatten() else {
            return (predicted.matched[side], STATISTICS_SPREAD);
        };
        let expected = (predicted.matched[side] / present[side].max(f64::MIN_POSITIVE)).min(1.0);
        // The smaller share is the one that a relative error describes.
        let (share, spread) = if with.value <= 0.5 {
            with.against(expected, guesses.is_fresh())
        } else {
            let (share, spread) = without.against(1.0 - expected, guesses.is_fresh());
            (1.0 - share, if join.kind == JoinKind::Semi { spread * share } else { spread })
        };
        (share * present[side], spread)
    });
    let spread = if join.kind.only_probes() { matched[0].1 } else { inner_spread };
    let inner = if join.kind.only_probes() { inner.max(matched[0].0 * inputs[0].rows.0) } else { inner };
    Some((Overlap { inner, matched: matched.map(|(share, _)| share) }, spread))
}

/// The values that two key columns draw on. Without distinct counts, the smaller table is taken to be the one looked up.
fn shared_domain(pair: [&Distribution; 2]) -> f64 {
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
    let is_all_known = left.counts().is_some() && right.counts().is_some();
    equal
        + if is_all_known {
            0.0
        } else {
            (1.0 - left_share).max(0.0) * (1.0 - right_share).max(0.0) / (domain - count).max(1.0)
        }
}

/// Whether `NOT IN` meets a null, and so keeps no row at all.
fn meets_null(join: &Join, inputs: [&NodeEstimate; 2]) -> bool {
    matches!(join.keys[..], [key] if join.residual.is_empty() && inputs[1].get(key.right).is_some_and(|values| values.null_share * inputs[1].rows.0 >= 1.0))
}

/// The keys of rows that met are equal: they have the values of the poorer side, and name a row of the unique one.
fn equate_keys(join: &Join, inputs: [&NodeEstimate; 2], result: &mut NodeEstimate) {
    let keeps = join.kind.keeps_unmatched();
    for key in &join.keys {
        let ids = [key.left, key.right];
        let Some(before) = inputs[0].get(key.left).zip(inputs[1].get(key.right)).map(<[_; 2]>::from) else { continue };
        let domain = shared_domain(before);
        let distinct = before[0].distinct * before[1].distinct / domain;
        let looked_up = [1, 0]
            .into_iter()
            .find(|side| join.keys.len() == 1 && before[*side].is_unique() && !join.kind.only_probes());
        if let Some(side) = looked_up {
            let [table, by] = [side, 1 - side].map(|side| before[side].lineage.table);
            let of_table = result.columns.values_mut().filter(|values| values.lineage.table == table && table != by);
            of_table.for_each(|values| values.lineage.looked_up_by = Some(by));
        }
        let lineage = looked_up
            .filter(|side| !before[1 - side].is_unique())
            .and_then(|side| Some(result.get(ids[side])?.lineage));
        for side in (0..2).filter(|side| !keeps[*side]) {
            let Some(values) = result.columns.get_mut(&ids[side]) else { continue };
            values.null_share *= f64::from(key.null_safe);
            values.lineage = lineage.unwrap_or(values.lineage);
            // The same test may stand on both sides of a later join, and must not count twice there.
            if join.is_predicate && !values.is_domain_guessed {
                values.domain = values.domain.min(before[1].distinct.max(1.0));
            }
            if before.iter().all(|values| !values.is_domain_guessed) {
                values.distinct = values.distinct.min(distinct);
            }
        }
    }
}
