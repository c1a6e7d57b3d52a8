//! Grouping the rows of a draw, and computing aggregate and window functions over the groups.

use rustc_hash::{FxHashMap, FxHashSet};

use super::measure::unseen_kinds;
use super::{Draw, Measure, mix};
use crate::logical::eval::Fuel;
use crate::logical::plan::{AggregateFunction, Call, ColumnId, SortKey};
use crate::stats::{SampleColumn, Value};

/// A group that was seen so often is not a rare one.
const OFTEN: u32 = 3;

pub struct Groups<'a> {
    draw: &'a Draw,
    /// For each row, its group.
    pub ids: Vec<u32>,
    /// For each group, its first row.
    pub firsts: Vec<u32>,
}

/// Numbers the distinct combinations of codes densely. `numbers` may hold those of other rows already.
pub fn combined_ids(columns: &[&[u32]], len: usize, numbers: &mut FxHashMap<u64, u32>) -> Vec<u32> {
    let id = |row: usize| {
        let next = numbers.len() as u32;
        *numbers.entry(columns.iter().fold(0, |hash, codes| mix(hash ^ u64::from(codes[row])))).or_insert(next)
    };
    (0..len).map(id).collect()
}

impl<'a> Groups<'a> {
    pub fn new(draw: &'a Draw, keys: &[ColumnId], fuel: &Fuel) -> Option<Self> {
        fuel.burn(draw.len * (2 + keys.len()))?;
        let columns: Vec<SampleColumn> = keys.iter().map(|key| draw.column(*key)).collect::<Option<_>>()?;
        let codes: Vec<&[u32]> = columns.iter().map(|column| &column.codes[..]).collect();
        let ids = combined_ids(&codes, draw.len, &mut FxHashMap::default());
        let mut firsts = Vec::new();
        (0..).zip(&ids).for_each(|(row, id)| firsts.extend((*id as usize == firsts.len()).then_some(row)));
        Some(Self { draw, ids, firsts })
    }

    /// The groups among all `rows`, if each group is drawn whole or not at all.
    pub fn count_whole(&self, rows: f64) -> Option<Measure> {
        let draw = self.draw;
        let is_first = |row: u32| f64::from(self.firsts[self.ids[row as usize] as usize] == row);
        let by_rows = draw.mean((0..draw.len as u32).map(|row| (row, is_first(row))))?.times(rows);
        let Some(units) = draw.units().filter(|_| !draw.is_whole()) else { return Some(by_rows) };
        // Where keys differ much in their rows, the share of keys that were drawn is the better scale.
        let mut of_key = vec![0.0; units.dictionary.len()];
        self.firsts.iter().for_each(|row| of_key[units.codes[*row as usize] as usize] += 1.0);
        let (seen, share) = (self.firsts.len() as f64, draw.key_share.unwrap_or(draw.rate) * (1.0 + draw.surplus));
        let known_count = if draw.key_share.is_some() { 0.99 / of_key.len() as f64 } else { 0.0 };
        let variance =
            (of_key.iter().map(|groups| groups * groups).sum::<f64>() / (seen * seen) - known_count) * draw.unseen();
        Some(if variance < by_rows.variance && seen >= 10.0 {
            Measure { value: seen / share, variance, resolution: 1.0 / share }
        } else {
            by_rows
        })
    }

    /// The groups among all `rows`, from how many of those seen were seen only once or twice.
    pub fn count_partial(&self, rows: f64) -> Option<Measure> {
        let sightings = self.sightings();
        let seen = |times: u32| sightings.iter().filter(|count| **count == times).count() as f64;
        let unseen = unseen_kinds(seen(1), seen(2), self.draw.len as f64 / rows.max(1.0));
        let value = self.firsts.len() as f64 + unseen;
        let variance = (unseen / value).powi(2) * (1.0 / seen(2).max(0.5) + 0.1) + 1.0 / (self.draw.len as f64).powi(2);
        let made_up = if self.draw.is_real { 0.0 } else { 1.0 / self.draw.len as f64 };
        (value > 0.0 && self.draw.surplus == 0.0).then_some(Measure {
            value,
            variance: variance + made_up,
            resolution: 1.0,
        })
    }

    /// Whether most groups were seen often enough for their totals to be scaled up.
    pub fn are_well_seen(&self) -> bool {
        2 * self.sightings().into_iter().filter(|count| *count >= OFTEN).count() > self.firsts.len()
    }

    /// For each group, up to [`OFTEN`]. Rows that were drawn together are one sighting.
    fn sightings(&self) -> Vec<u32> {
        let (units, mut met) = (self.draw.units(), FxHashSet::default());
        let mut sightings = vec![0u32; self.firsts.len()];
        for (row, id) in self.ids.iter().enumerate() {
            let count = &mut sightings[*id as usize];
            *count +=
                u32::from(*count < OFTEN && units.as_ref().is_none_or(|units| met.insert((*id, units.codes[row]))));
        }
        sightings
    }

    /// The result for each group. Counts and sums are multiplied by `scale`.
    pub fn reduce(&self, call: &Call, scale: f64, fuel: &Fuel) -> Option<SampleColumn> {
        fuel.burn(self.draw.len + 16 * self.firsts.len())?;
        let argument = self.draw.evaluate(call.args.first()?, fuel)?;
        let mut met = FxHashSet::default();
        let present =
            self.ids.iter().zip(&*argument.codes).filter(|(_, code)| !argument.dictionary[**code as usize].is_null());
        let mut totals = vec![Total { count: 0.0, sum: 0.0, least: u32::MAX, most: 0 }; self.firsts.len()];
        for (id, &code) in present.filter(|pair| !call.distinct || met.insert(*pair)) {
            let total = &mut totals[*id as usize];
            let sum = total.sum + argument.dictionary[code as usize].as_number().unwrap_or_default();
            *total = Total { count: total.count + 1.0, sum, least: total.least.min(code), most: total.most.max(code) };
        }
        let result = |total: &Total| match call.function {
            _ if call.distinct && scale > 1.0 => None,
            AggregateFunction::Count => Some(Value::Int((total.count * scale).round() as i64)),
            AggregateFunction::Sum
            | AggregateFunction::Average
            | AggregateFunction::Min
            | AggregateFunction::Max
            | AggregateFunction::Pick
                if total.count == 0.0 =>
            {
                Some(Value::Null)
            }
            AggregateFunction::Sum => Some(Value::Float(total.sum * scale)),
            AggregateFunction::Average => Some(Value::Float(total.sum / total.count)),
            AggregateFunction::Min | AggregateFunction::Pick => Some(argument.dictionary[total.least as usize].clone()),
            AggregateFunction::Max => Some(argument.dictionary[total.most as usize].clone()),
            _ => None,
        };
        Some(SampleColumn::from_rows(&totals.iter().map(result).collect::<Option<Vec<_>>>()?))
    }

    /// A window function's result for each row. Frames are not known here, so an ordered aggregate has none.
    pub fn over(&self, call: &Call, order: &[SortKey], fuel: &Fuel) -> Option<SampleColumn> {
        if !matches!(
            call.function,
            AggregateFunction::RowNumber | AggregateFunction::Rank | AggregateFunction::DenseRank
        ) {
            let totals = order.is_empty().then(|| self.reduce(call, 1.0, fuel))??;
            return Some(SampleColumn {
                codes: self.ids.iter().map(|id| totals.codes[*id as usize]).collect(),
                ..totals
            });
        }
        fuel.burn(self.draw.len * 32 * (1 + order.len()))?;
        let keys: Vec<_> =
            order.iter().map_while(|key| Some((self.draw.column(key.column)?.codes, key.descending))).collect();
        let place =
            |row: usize| keys.iter().map(move |(codes, descending)| if *descending { !codes[row] } else { codes[row] });
        let mut rows: Vec<usize> = (0..self.draw.len).collect();
        rows.sort_by(|a, b| self.ids[*a].cmp(&self.ids[*b]).then_with(|| place(*a).cmp(place(*b))));
        let are_tied = |a: &usize, b: &usize| {
            call.function != AggregateFunction::RowNumber && keys.len() == order.len() && place(*a).eq(place(*b))
        };
        let mut numbers = vec![Value::Null; rows.len()];
        for group in rows.chunk_by(|a, b| self.ids[*a] == self.ids[*b]) {
            let mut rank = 1;
            for tied in group.chunk_by(are_tied) {
                tied.iter().for_each(|row| numbers[*row] = Value::Int(rank));
                rank += if call.function == AggregateFunction::DenseRank { 1 } else { tied.len() as i64 };
            }
        }
        Some(SampleColumn::from_rows(&numbers))
    }
}

/// Codes stand for values here: the dictionary is in their order.
#[derive(Clone)]
struct Total {
    count: f64,
    sum: f64,
    least: u32,
    most: u32,
}
