//! Joins a sample with synthetic matches, where the other side's sample lacks the real ones.
//!
//! The sample keeps its rate for the operators above, so a chain of joins is estimated pair by pair:
//! |A ⋈ B ⋈ C| = |A ⋈ B| · |B ⋈ C| / |B|.

use super::row_sample::{MAX_ROWS, PADDING};

use super::{RowSample, chance};
use crate::logical::eval::Fuel;
use crate::logical::plan::{ColumnId, Join, JoinKind};

/// Rows with equal keys are kept or dropped together only if there are more keys than this, to limit the variance.
const MIN_KEYS: usize = 500;

pub struct SyntheticJoin<'a> {
    pub join: &'a Join,
    /// The side whose sample gets synthetic matches.
    pub side: usize,
    /// The fraction of that side's rows that have a match.
    pub matched: f64,
    /// The mean number of matches of a row that has any.
    pub partners: f64,
    /// Rows of the other side, from which the synthetic matches take their values.
    pub donors: Option<RowSample>,
    pub salt: u64,
}

impl SyntheticJoin<'_> {
    pub fn result(&self, sample: &RowSample, fuel: &Fuel) -> Option<RowSample> {
        let kind = self.join.kind;
        let keeps = kind.keeps_unmatched();
        // A join that only drops rows, and not by the sampling key, can keep them all as surplus.
        let is_sampled_by_other_key = sample.is_correlated && !self.keys().any(|(own, _)| sample.key.contains(&own));
        let keeps_all =
            is_sampled_by_other_key && matches!(kind, JoinKind::Inner | JoinKind::Semi) && self.matched > 0.0;
        let matched = if keeps_all { 1.0 } else { self.matched };
        let is_too_large = !kind.only_probes() && sample.len as f64 * matched * self.partners > MAX_ROWS as f64;
        if keeps[1 - self.side] || (kind.only_probes() && self.side == 1) || is_too_large {
            return None;
        }
        fuel.burn(sample.cost(4 * sample.len))?;
        // Rows with equal keys are kept or dropped together.
        let key = self
            .keys()
            .find_map(|(own, _)| sample.column(own))
            .filter(|key| key.dictionary.len() > MIN_KEYS && self.join.keys.len() == 1);
        let random = |row: u32, purpose: u64| {
            chance(self.salt ^ (purpose << 32), key.as_ref().map_or(row, |key| key.codes[row as usize]).into())
        };
        let has_partner = |row: u32| keeps_all || random(row, 0) < matched;
        let rows = |wanted: bool| (0..sample.len as u32).filter(|row| has_partner(*row) == wanted).collect::<Vec<_>>();
        let mut result = match kind {
            JoinKind::Semi => sample.take(&rows(true)),
            JoinKind::Anti | JoinKind::NullAwareAnti => sample.take(&rows(false)),
            JoinKind::Mark(column) => sample.marked(column, (0..sample.len as u32).map(has_partner)),
            _ => self.paired(sample, has_partner, random),
        };
        result.is_real = false;
        if keeps_all {
            result.surplus = (1.0 + sample.surplus) / self.matched - 1.0;
        }
        Some(result)
    }

    fn paired(
        &self,
        sample: &RowSample,
        has_partner: impl Fn(u32) -> bool,
        random: impl Fn(u32, u64) -> f64,
    ) -> RowSample {
        let keeps_unmatched = self.join.kind.keeps_unmatched()[self.side];
        let donors = self.donors.as_ref().filter(|donors| donors.len > 0);
        let (mut rows, mut donor_rows) = (Vec::new(), Vec::new());
        for row in 0..sample.len as u32 {
            let count = if has_partner(row) { (self.partners + random(row, 1)) as u64 } else { 0 };
            donor_rows.extend(
                (0..count).map(|copy| donors.map_or(0, |donors| (random(row, 2 + copy) * donors.len as f64) as u32)),
            );
            donor_rows.extend((count == 0 && keeps_unmatched).then_some(PADDING));
            rows.resize(donor_rows.len(), row);
        }
        let mut result = sample.take(&rows);
        let matched: Vec<u32> = rows
            .iter()
            .zip(&donor_rows)
            .map(|(row, donor_row)| if *donor_row == PADDING { PADDING } else { *row })
            .collect();
        let partner_key =
            |(own, other)| Some((other, sample.only(&|column| column == own).take(&matched).column(own)?));
        result.add(self.keys().filter_map(partner_key).collect());
        result.key.extend(
            self.keys().filter(|(own, _)| sample.key.contains(own) && !keeps_unmatched).map(|(_, other)| other),
        );
        if result.key.is_empty() && !sample.is_complete() && rows.windows(2).any(|pair| pair[0] == pair[1]) {
            result.mark_copies_of(&rows);
        }
        donors.into_iter().fold(result, |result, donors| result.zip(donors.take(&donor_rows)))
    }

    /// Each key's column on this side, and on the other.
    fn keys(&self) -> impl Iterator<Item = (ColumnId, ColumnId)> {
        self.join.keys.iter().map(|key| (key.on(self.side), key.on(1 - self.side)))
    }
}
