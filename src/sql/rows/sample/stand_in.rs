//! A join of one draw with made-up partners, where the other side's sample does not hold the real ones.
//!
//! That keeps the draw at its rate for the operators above, so a chain of joins is estimated pair by pair:
//! |A ⋈ B ⋈ C| = |A ⋈ B| · |B ⋈ C| / |B|.

use super::draw::{MOST_ROWS, PADDING};
use super::pairing::marked;
use super::{Draw, chance};
use crate::sql::eval::Fuel;
use crate::sql::plan::{ColumnId, Join, JoinKind};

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
        let Join { kind, keys, .. } = self.join;
        let keeps = kind.keeps_unmatched();
        let copies = if kind.only_probes() { 1.0 } else { self.partners };
        if keeps[1 - self.side]
            || (kind.only_probes() && self.side == 1)
            || draw.len as f64 * self.matched * copies > MOST_ROWS as f64
        {
            return None;
        }
        fuel.burn(draw.cost(4 * draw.len))?;
        let key_of = |side: usize| keys.iter().map(move |key| [key.left, key.right][side]);
        // Rows with one key share their fate, unless keys are so few that this would be all or nothing.
        let key = key_of(self.side)
            .find_map(|key| draw.column(key))
            .filter(|key| key.dictionary.len() > 500 && keys.len() == 1);
        let luck = |row: u32, purpose: u64| {
            chance(self.salt ^ (purpose << 32), key.as_ref().map_or(row, |key| key.codes[row as usize]).into())
        };
        let has_partner = |row: &u32| luck(*row, 0) < self.matched;
        let all = 0..draw.len as u32;
        let result = match kind {
            JoinKind::Semi => draw.take(&all.filter(has_partner).collect::<Vec<_>>()),
            JoinKind::Anti | JoinKind::NullAwareAnti => {
                draw.take(&all.filter(|row| !has_partner(row)).collect::<Vec<_>>())
            }
            JoinKind::Mark(column) => marked(draw, *column, all.map(|row| has_partner(&row))),
            _ => {
                let donors = self.donors.as_ref().filter(|donors| donors.len > 0);
                let (mut rows, mut lenders) = (Vec::new(), Vec::new());
                for row in all {
                    let count = if has_partner(&row) { (copies + luck(row, 1)) as u64 } else { 0 };
                    lenders.extend(
                        (0..count)
                            .map(|copy| (luck(row, 2 + copy) * donors.map_or(0, |donors| donors.len) as f64) as u32),
                    );
                    lenders.extend((count == 0 && keeps[self.side]).then_some(PADDING));
                    rows.resize(lenders.len(), row);
                }
                let mut result = draw.take(&rows);
                let copied = |(own, other): (ColumnId, ColumnId)| {
                    let matched: Vec<u32> = rows
                        .iter()
                        .zip(&lenders)
                        .map(|(row, lender)| if *lender == PADDING { PADDING } else { *row })
                        .collect();
                    Some((other, draw.only(&|column| column == own).take(&matched).column(own)?))
                };
                result.add(key_of(self.side).zip(key_of(1 - self.side)).filter_map(copied).collect());
                let equal = key_of(self.side)
                    .zip(key_of(1 - self.side))
                    .filter(|(own, _)| draw.key.contains(own) && !keeps[self.side]);
                result.key.extend(equal.map(|(_, other)| other));
                donors.into_iter().fold(result, |result, donors| result.beside(donors.take(&lenders)))
            }
        };
        let mut result = result;
        result.is_real = false;
        Some(result)
    }
}
