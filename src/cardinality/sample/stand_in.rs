//! A join of one draw with made-up partners, where the other side's sample does not hold the real ones.
//!
//! That keeps the draw at its rate for the operators above, so a chain of joins is estimated pair by pair:
//! |A ⋈ B ⋈ C| = |A ⋈ B| · |B ⋈ C| / |B|.

use super::draw::{MOST_ROWS, PADDING};

use super::{Draw, chance};
use crate::logical::eval::Fuel;
use crate::logical::plan::{ColumnId, Join, JoinKind};

/// With fewer values than this, letting the rows of a key share their fate would be all or nothing.
const MANY_KEYS: usize = 500;

pub struct StandIn<'a> {
    pub join: &'a Join,
    /// Of the draws that get partners.
    pub side: usize,
    /// The share of that side's rows that have a partner.
    pub matched: f64,
    /// The mean partners of those.
    pub partners: f64,
    /// Rows of the other side, which lend the partners their values.
    pub donors: Option<Draw>,
    pub salt: u64,
}

impl StandIn<'_> {
    pub fn result(&self, draw: &Draw, fuel: &Fuel) -> Option<Draw> {
        let kind = self.join.kind;
        let keeps = kind.keeps_unmatched();
        // Where a join only drops rows, and by another key than they were drawn by, they can all stay.
        let drawn_by_other = draw.has_whole_keys && !self.keys().any(|(own, _)| draw.key.contains(&own));
        let keeps_all = drawn_by_other && matches!(kind, JoinKind::Inner | JoinKind::Semi) && self.matched > 0.0;
        let matched = if keeps_all { 1.0 } else { self.matched };
        let is_too_large = !kind.only_probes() && draw.len as f64 * matched * self.partners > MOST_ROWS as f64;
        if keeps[1 - self.side] || (kind.only_probes() && self.side == 1) || is_too_large {
            return None;
        }
        fuel.burn(draw.cost(4 * draw.len))?;
        // Rows with one key share their fate.
        let key = self
            .keys()
            .find_map(|(own, _)| draw.column(own))
            .filter(|key| key.dictionary.len() > MANY_KEYS && self.join.keys.len() == 1);
        let luck = |row: u32, purpose: u64| {
            chance(self.salt ^ (purpose << 32), key.as_ref().map_or(row, |key| key.codes[row as usize]).into())
        };
        let has_partner = |row: u32| keeps_all || luck(row, 0) < matched;
        let rows = |wanted: bool| (0..draw.len as u32).filter(|row| has_partner(*row) == wanted).collect::<Vec<_>>();
        let mut result = match kind {
            JoinKind::Semi => draw.take(&rows(true)),
            JoinKind::Anti | JoinKind::NullAwareAnti => draw.take(&rows(false)),
            JoinKind::Mark(column) => draw.marked(column, (0..draw.len as u32).map(has_partner)),
            _ => self.paired(draw, has_partner, luck),
        };
        result.is_real = false;
        if keeps_all {
            result.surplus = (1.0 + draw.surplus) / self.matched - 1.0;
        }
        Some(result)
    }

    fn paired(&self, draw: &Draw, has_partner: impl Fn(u32) -> bool, luck: impl Fn(u32, u64) -> f64) -> Draw {
        let keeps_unmatched = self.join.kind.keeps_unmatched()[self.side];
        let donors = self.donors.as_ref().filter(|donors| donors.len > 0);
        let (mut rows, mut lenders) = (Vec::new(), Vec::new());
        for row in 0..draw.len as u32 {
            let count = if has_partner(row) { (self.partners + luck(row, 1)) as u64 } else { 0 };
            lenders.extend(
                (0..count).map(|copy| donors.map_or(0, |donors| (luck(row, 2 + copy) * donors.len as f64) as u32)),
            );
            lenders.extend((count == 0 && keeps_unmatched).then_some(PADDING));
            rows.resize(lenders.len(), row);
        }
        let mut result = draw.take(&rows);
        let matched: Vec<u32> =
            rows.iter().zip(&lenders).map(|(row, lender)| if *lender == PADDING { PADDING } else { *row }).collect();
        let partner_key = |(own, other)| Some((other, draw.only(&|column| column == own).take(&matched).column(own)?));
        result.add(self.keys().filter_map(partner_key).collect());
        result
            .key
            .extend(self.keys().filter(|(own, _)| draw.key.contains(own) && !keeps_unmatched).map(|(_, other)| other));
        if result.key.is_empty() && !draw.is_whole() && rows.windows(2).any(|pair| pair[0] == pair[1]) {
            result.drawn_as(&rows);
        }
        donors.into_iter().fold(result, |result, donors| result.beside(donors.take(&lenders)))
    }

    /// Each key's column on this side, and on the other.
    fn keys(&self) -> impl Iterator<Item = (ColumnId, ColumnId)> {
        self.join.keys.iter().map(|key| (key.on(self.side), key.on(1 - self.side)))
    }
}
