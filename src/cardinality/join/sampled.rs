//! A join on the draws of its inputs: what it measures, and the draws that it hands on.

use super::{Meeting, Overlap};
use crate::cardinality::node::STATISTICS_SPREAD;
use crate::cardinality::sample::{self, Draw, Pairing, StandIn};
use crate::cardinality::{Estimator, Use, ratio};
use crate::logical::eval::Fuel;
use crate::logical::expr::Expr;
use crate::logical::plan::{ColumnId, JoinKind, sorted};

/// A draw with fewer rows than this says little to the operators above.
const FEW_ROWS: usize = 200;
/// Donors can stand for a column only if they are so many for each of its values.
const DONORS_FOR_A_VALUE: f64 = 8.0;

impl Meeting<'_> {
    /// Joins the two draws, among the pairs that qualify, that would tell the most.
    pub(super) fn best_pairing(&self, qualifies: impl Fn([&Draw; 2]) -> bool, fuel: &Fuel) -> Option<Pairing> {
        let pairs = self.draws[0].iter().flat_map(|left| self.draws[1].iter().map(move |right| [left, right]));
        let can_test = |pair: &[&Draw; 2]| {
            self.residual.iter().flat_map(Expr::columns).all(|column| pair.iter().any(|draw| draw.has(column)))
        };
        // Samples of a scaled key tell the number of pairs, but not which rows have no partner.
        let has_own_keys = self.key_growth? == 1.0;
        let can_join = |[left, right]: &[&Draw; 2]| {
            has_own_keys || self.join.kind == JoinKind::Inner && !left.shares_rows_with(right)
        };
        let usable = pairs.filter(|pair| qualifies(*pair)).filter(can_test).filter(can_join);
        let promising = usable.filter_map(|pair| Some((pair, Pairing::promise(pair, self.join)?)));
        let (best, _) = promising.reduce(|best, next| if next.1 > best.1 { next } else { best })?;
        Pairing::new(best, self.join, &self.residual, fuel)
    }

    /// The figures of a pairing weighed against those `predicted`, with the spread of the one that decides the result.
    pub(super) fn measured(&self, pairing: &Pairing, predicted: Overlap, is_guessed: bool) -> Option<(Overlap, f64)> {
        let Self { join, inputs, .. } = *self;
        let present = [0, 1].map(|side| {
            let keys = join.keys.iter().filter_map(|key| self.values_on(key, side));
            if pairing.lacks_null_keys() { keys.map(|key| 1.0 - key.null_share).fold(1.0, f64::min) } else { 1.0 }
        });
        let rows = [0, 1].map(|side| inputs[side].rows.0 * present[side]);
        let growth = self.key_growth?;
        let (inner, inner_spread) = pairing.inner_rows(rows)?.times(1.0 / growth).against(predicted.inner, is_guessed);
        let matched = [0, 1].map(|side| {
            let is_needed = growth == 1.0 && (side == 0 || !join.kind.only_probes());
            let Some([with, without]) = is_needed.then(|| pairing.shares(side, rows)).flatten() else {
                return (predicted.matched[side], STATISTICS_SPREAD);
            };
            let expected = ratio(predicted.matched[side], present[side]).min(1.0);
            // The smaller share is the one that a relative error describes.
            let (share, spread) = if with.value <= 0.5 {
                with.against(expected, is_guessed)
            } else {
                let (share, spread) = without.against(1.0 - expected, is_guessed);
                (1.0 - share, if join.kind == JoinKind::Semi { spread * share } else { spread })
            };
            (share * present[side], spread)
        });
        let spread = if join.kind.only_probes() { matched[0].1 } else { inner_spread };
        let inner = if join.kind.only_probes() { inner.max(matched[0].0 * inputs[0].rows.0) } else { inner };
        Some((Overlap { inner, matched: matched.map(|(share, _)| share) }, spread))
    }

    /// A draw of the join's result.
    fn result_of(&self, pairing: &Pairing, overlap: Overlap) -> Option<Draw> {
        let draw = pairing.result(self.join.kind)?;
        Some(if self.key_growth == Some(1.0) { draw } else { draw.standing_for(overlap.inner) })
    }

    /// A join of `draw`, which is of `side`, with made-up partners.
    fn stand_in(&self, side: usize, draw: &Draw, overlap: Overlap, fuel: &Fuel) -> Option<Draw> {
        let keys = sorted(self.node.op.keys());
        let donors = sample::best(self.draws[1 - side]).map(|donors| {
            let can_lend = |column| {
                let values = self.inputs[1 - side].get(column);
                values.is_some_and(|it| donors.is_whole() || it.distinct * DONORS_FOR_A_VALUE <= donors.len as f64)
            };
            donors.only(&|column| self.node.has(column) && can_lend(column) && keys.binary_search(&column).is_err())
        });
        let matched = overlap.matched[side];
        let partners = ratio(overlap.inner, self.inputs[side].rows.0 * matched);
        StandIn { join: self.join, side, matched, partners, donors, salt: self.node.id.0 as u64 }.result(draw, fuel)
    }
}

impl Estimator<'_> {
    /// A general draw of the result, and one for each key that an operator above joins or groups by.
    pub(super) fn joined_draws(&self, meeting: &Meeting, measured: Option<&Pairing>, overlap: Overlap) -> Vec<Draw> {
        let Meeting { node, join, .. } = *meeting;
        let mut draws = Vec::from_iter(measured.and_then(|pairing| meeting.result_of(pairing, overlap)));
        let is_unread = node.output.iter().all(|column| self.uses.of(*column) == Use::Carried);
        if is_unread || draws.first().is_some_and(Draw::is_whole) {
            return draws;
        }
        let stand_in = |side: usize, draw: &Draw| meeting.stand_in(side, draw, overlap, &self.fuel);
        for side in 0..2 {
            for draw in meeting.draws[side] {
                let partners = join.keys.iter().filter(|key| draw.whole_keys().contains(&key.on(side)));
                let equal = draw.whole_keys().iter().copied().chain(partners.map(|key| key.on(1 - side)));
                let wanted: Vec<ColumnId> = equal.filter(|key| node.has(*key) && self.is_drawn_by(*key)).collect();
                if wanted.is_empty() || draws.iter().any(|have| have.has_whole_groups(&wanted)) {
                    continue;
                }
                let completes =
                    |pair: [&Draw; 2]| std::ptr::eq(pair[side], draw) && Pairing::completes(pair, side, join);
                let real = meeting.best_pairing(completes, &self.fuel).and_then(|it| meeting.result_of(&it, overlap));
                draws.extend(real.or_else(|| stand_in(side, draw)));
            }
        }
        if draws.iter().all(|draw| draw.len < FEW_ROWS) {
            draws.extend((0..2).filter_map(|side| stand_in(side, sample::best(meeting.draws[side])?)));
        }
        draws
    }

    /// `NULL NOT IN (subquery)` holds only if the subquery is empty.
    pub(super) fn without_null_keys(&self, meeting: &Meeting, draws: Vec<Draw>) -> Vec<Draw> {
        let (JoinKind::NullAwareAnti, Some(key), false) =
            (meeting.join.kind, meeting.join.keys.first(), meeting.inputs[1].is_empty())
        else {
            return draws;
        };
        let is_known = [self.plan.columns.reference(key.left).tested_for_value()];
        let known = |draw: &Draw| Some(draw.take(&draw.passing(&is_known, draw.all_rows(), &self.fuel)?));
        draws.iter().filter_map(known).collect()
    }
}
