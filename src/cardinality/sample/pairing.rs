//! Joining two draws.
//!
//! Two samples drawn row by row hardly meet: at 1% each, one pair in ten thousand is left. They join at the rate of one
//! of them if the other is a whole table, or if both were drawn by the hash of the join key.

use super::draw::{MOST_ROWS, PADDING};
use super::matching::Matching;
use super::measure::unseen_kinds;
use super::{Draw, Measure, chance};
use crate::cardinality::ratio;
use crate::logical::eval::Fuel;
use crate::logical::expr::Expr;
use crate::logical::plan::{ColumnId, Join, JoinKind};

/// Arrays of two hold the left side, then the right.
pub struct Pairing {
    sides: [Draw; 2],
    /// The indexes of the rows that meet, pair by pair.
    pairs: [Vec<u32>; 2],
    /// The share of meeting pairs that are listed.
    listed: f64,
    /// For each row, its partners among the other side's.
    partners: [Vec<f64>; 2],
    /// The share of pairs that `partners` has counted.
    counted: f64,
    /// Whether all partners of that side's rows are here.
    is_complete: [bool; 2],
    /// The join key by which both sides were drawn.
    key: Option<[ColumnId; 2]>,
}

impl Pairing {
    /// How much joining these two would tell, beside other choices; `None` if they cannot be joined.
    pub fn promise(sides: [&Draw; 2], join: &Join) -> Option<f64> {
        /// Rows that must be left on a side to judge which share of them have partners.
        const ENOUGH: f64 = 100.0;
        let [left, right] = sides;
        if !join.keys.iter().all(|key| left.has(key.left) && right.has(key.right)) {
            return None;
        }
        let key = shared_key(sides, join);
        let rate = match key {
            Some(_) => left.rate.min(right.rate),
            None if left.shares_rows_with(right) && !(left.key.is_empty() && right.key.is_empty()) => return None,
            None => left.rate * right.rate,
        };
        let needs_all_partners = needs_all_partners(join.kind);
        let serves = |side: usize| {
            sides[1 - side].is_whole() || (key.is_some() && sides[side].len as f64 * rate / sides[side].rate >= ENOUGH)
        };
        let fitness = if (0..2).all(|side| !needs_all_partners[side] || serves(side)) { 1.0 } else { 0.02 };
        let both_by_key = key.is_some() && !left.is_whole() && !right.is_whole();
        Some(rate * fitness * left.trust() * right.trust() * if both_by_key { 25.0 } else { 1.0 })
    }

    /// Whether every row of `sides[side]` would meet all its partners.
    pub fn completes(sides: [&Draw; 2], side: usize, join: &Join) -> bool {
        sides[1 - side].is_whole() || shared_key(sides, join).is_some()
    }

    pub fn new(sides: [&Draw; 2], join: &Join, residual: &[Expr], fuel: &Fuel) -> Option<Self> {
        fuel.burn((sides[0].len + sides[1].len) * (2 + join.keys.len()))?;
        let key = shared_key(sides, join);
        let is_complete = [0, 1].map(|side| Self::completes(sides, side, join));
        let rate = sides[0].rate.min(sides[1].rate);
        let cut = |side: usize| match key {
            Some(key) if sides[side].rate > rate => sides[side].cut(key[side], rate),
            _ => Some(sides[side].clone()),
        };
        let sides = [cut(0)?, cut(1)?];
        let matching = Matching::new(&sides, &join.keys)?;
        let partners = matching.partners();
        let total: f64 = partners[0].iter().sum();
        let is_counted = residual.is_empty() && (key.is_some() || !sides[0].shares_rows_with(&sides[1]));
        let listed =
            if is_counted && join.kind.only_probes() { 0.0 } else { (MOST_ROWS as f64 / total.max(1.0)).min(1.0) };
        let pairs = matching.pairs(listed);
        fuel.burn(sides[0].cost(pairs[0].len()) + sides[1].cost(pairs[0].len()))?;
        let pairing = Self { sides, pairs, listed, partners, counted: 1.0, is_complete, key };
        if is_counted { Some(pairing) } else { pairing.filtered(residual, fuel) }
    }

    fn filtered(mut self, residual: &[Expr], fuel: &Fuel) -> Option<Self> {
        let joined = self.sides[0].take(&self.pairs[0]).beside(self.sides[1].take(&self.pairs[1]));
        let mut all = joined.all_rows();
        if let Some(meets_itself) = joined.meets_itself().filter(|_| self.key.is_none()) {
            all.retain(|pair| !meets_itself(*pair as usize) || chance(2, (*pair).into()) < self.sides[0].rate);
        }
        let passing = joined.passing(residual, all, fuel)?;
        for (rows, partners) in self.pairs.iter_mut().zip(&mut self.partners) {
            *rows = passing.iter().map(|pair| rows[*pair as usize]).collect();
            partners.fill(0.0);
            rows.iter().for_each(|row| partners[*row as usize] += 1.0);
        }
        self.counted = self.listed;
        Some(self)
    }

    pub fn is_exact(&self) -> bool {
        self.sides.iter().all(Draw::is_exact) && self.counted >= 1.0
    }

    /// Whether the rows stand only for those whose key is not null.
    pub fn lacks_null_keys(&self) -> bool {
        self.key.is_some()
    }

    /// The chance that a partner of one of `side`'s rows was counted. `rows` are those of the two inputs.
    fn reach(&self, side: usize, rows: [f64; 2]) -> f64 {
        let present =
            if self.is_complete[side] { 1.0 } else { self.sides[1 - side].len as f64 / rows[1 - side].max(1.0) };
        present.min(1.0) * self.counted * if self.is_complete[side] { 1.0 + self.sides[1 - side].surplus } else { 1.0 }
    }

    /// The rows of the inner join, as the mean partners of one side's rows times its `rows`, which are known better.
    pub fn inner_rows(&self, rows: [f64; 2]) -> Option<Measure> {
        let from = |side: usize| {
            let reach = self.reach(side, rows);
            let mut measure =
                self.sides[side].mean((0..).zip(self.partners[side].iter().copied())).filter(|_| reach > 0.0)?;
            let missed = if self.is_complete[side] && self.sides[1 - side].is_real { 1.0 - reach } else { 1.0 };
            let other =
                self.sides[1 - side].mean((0..).zip(self.partners[1 - side].iter().copied())).filter(|_| missed > 0.0);
            measure.variance +=
                other.map_or(0.0, |other| other.variance) + (1.0 - self.counted) / self.pairs[0].len().max(1) as f64;
            measure.resolution = measure.resolution.max(missed / self.sides[side].len as f64);
            Some(measure.times(rows[side] / reach))
        };
        let candidates = (0..2).filter(|side| self.is_complete[*side] || !self.is_complete[1 - side]).filter_map(from);
        candidates.min_by(|a, b| {
            (a.variance, a.resolution).partial_cmp(&(b.variance, b.resolution)).unwrap_or(std::cmp::Ordering::Equal)
        })
    }

    /// The shares of `side`'s rows that have a partner, and that have none.
    pub fn shares(&self, side: usize, rows: [f64; 2]) -> Option<[Measure; 2]> {
        let (own, reach) = (&self.sides[side], self.reach(side, rows));
        let share = |has_partner: bool| {
            own.mean((0..).zip(self.partners[side].iter().map(|count| f64::from((*count > 0.0) == has_partner))))
        };
        let [with, without] = [share(true)?, share(false).filter(|_| reach > 0.0 && reach <= 1.0)?];
        if reach >= 1.0 && self.sides[1 - side].is_real {
            return Some([with, without]);
        }
        let seen = |times: f64| self.partners[side].iter().filter(|count| **count == times).count() as f64;
        let missed = unseen_kinds(seen(1.0), seen(2.0), reach) / own.len as f64;
        let value = (with.value + missed).min(1.0);
        let error = (with.variance * value * value
            + missed * missed * (1.0 / seen(2.0).max(seen(1.0) * reach).max(1.0) + 0.05))
            .max(1e-6);
        let measure = |value: f64| Measure {
            value,
            variance: ratio(error, value * value),
            resolution: 1.0 / (own.len as f64 * reach),
        };
        Some([measure(value), measure(1.0 - value)])
    }

    /// A draw of the join's result; `None` if these draws cannot tell which rows have no partner, and it must.
    pub fn result(&self, kind: JoinKind) -> Option<Draw> {
        let keeps = kind.keeps_unmatched();
        let has_all_partners =
            |side: usize| self.is_complete[side] && self.counted >= 1.0 && self.sides[1 - side].surplus == 0.0;
        if (0..2).any(|side| needs_all_partners(kind)[side] && !has_all_partners(side)) {
            return None;
        }
        let rows = |side: usize, has_partner: bool| {
            (0..).zip(&self.partners[side]).filter(move |(_, count)| (**count > 0.0) == has_partner).map(|(row, _)| row)
        };
        let [left, right] = &self.sides;
        let mut result = match kind {
            JoinKind::Semi => left.take(&rows(0, true).collect::<Vec<_>>()),
            JoinKind::Anti | JoinKind::NullAwareAnti => left.take(&rows(0, false).collect::<Vec<_>>()),
            JoinKind::Mark(column) => left.marked(column, self.partners[0].iter().map(|count| *count > 0.0)),
            _ => {
                let mut pairs = self.pairs.clone();
                for side in (0..2).filter(|side| keeps[*side]) {
                    pairs[side].extend(rows(side, false).filter(|row| chance(0, u64::from(*row)) < self.listed));
                    let len = pairs[side].len();
                    pairs[1 - side].resize(len, PADDING);
                }
                left.take(&pairs[0]).beside(right.take(&pairs[1]))
            }
        };
        result.is_real = left.is_real && right.is_real;
        if !kind.only_probes() {
            self.describe(&mut result, keeps);
            self.note_copies(&mut result);
        }
        Some(result)
    }

    /// Says how the rows of a result that has both sides' columns were drawn.
    fn describe(&self, result: &mut Draw, keeps: [bool; 2]) {
        let [left, right] = &self.sides;
        result.rate = self.listed * if self.key.is_some() { left.rate } else { left.rate * right.rate };
        let keyed = (0..2).filter(|side| !self.sides[*side].key.is_empty() && !keeps[1 - side]);
        let keyed: Vec<usize> = keyed.take(if self.key.is_some() { 2 } else { 1 }).collect();
        result.key = keyed.iter().flat_map(|side| self.sides[*side].key.clone()).collect();
        result.key_share = keyed.iter().find_map(|side| self.sides[*side].key_share);
        result.has_whole_keys =
            self.listed >= 1.0 && keyed.iter().any(|side| self.is_complete[*side] && self.sides[*side].has_whole_keys);
        result.surplus = (1.0 + left.surplus) * (1.0 + right.surplus) - 1.0;
    }

    /// A row that was drawn alone and has many partners brings them all, or none.
    fn note_copies(&self, result: &mut Draw) {
        let copies = |side: &usize| self.partners[*side].iter().map(|count| count * (count - 1.0)).sum::<f64>();
        let sampled = (0..2).filter(|side| !self.sides[*side].is_whole());
        let most_copied = sampled.max_by(|a, b| copies(a).total_cmp(&copies(b))).filter(|side| copies(side) > 0.0);
        if let Some(side) = most_copied.filter(|_| result.key.is_empty() && result.len == self.pairs[0].len()) {
            result.drawn_as(&self.pairs[side]);
        }
    }
}

/// For each side, whether the result depends on a row's having no partner at all.
fn needs_all_partners(kind: JoinKind) -> [bool; 2] {
    let [left, right] = kind.keeps_unmatched();
    [left || kind.only_probes(), right]
}

/// A join key by which one side was drawn, if the other was too or can be cut to match.
fn shared_key(sides: [&Draw; 2], join: &Join) -> Option<[ColumnId; 2]> {
    let mut keys = join.keys.iter().map(|key| key.columns());
    let is_shared = |key: &[ColumnId; 2]| (0..2).all(|side| sides[side].has_whole_groups(&key[side..=side]));
    keys.find(is_shared).filter(|_| !sides.iter().all(|side| side.is_whole()))
}
