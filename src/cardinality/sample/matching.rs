//! Finds the rows of two samples whose keys are equal, by their dictionary codes.

use rustc_hash::FxHashMap;

use super::evaluate::in_use;
use super::groups::combined_ids;
use super::{RowSample, chance};
use crate::logical::plan::JoinKey;
use crate::stats::SampleColumn;
use crate::types::Value;

/// The id of a key that has no match.
const NO_MATCH: u32 = u32::MAX;

pub struct Matching {
    /// For each row of each side, a number that rows with equal keys share.
    ids: [Vec<u32>; 2],
    /// All ids but [`NO_MATCH`] are below this count.
    count: usize,
    right: Buckets,
}

impl Matching {
    /// Returns `None` if a sample lacks a key's column.
    pub fn new(sides: &[RowSample; 2], keys: &[JoinKey]) -> Option<Self> {
        let (ids, count) = key_ids(sides, keys)?;
        Some(Self { right: Buckets::new(&ids[1], count), ids, count })
    }

    /// The number of matches that each row of each side has.
    pub fn partners(&self) -> [Vec<f64>; 2] {
        let mut on_left = vec![0.0; self.count];
        self.ids[0].iter().filter(|id| **id != NO_MATCH).for_each(|id| on_left[*id as usize] += 1.0);
        [
            self.ids[0].iter().map(|id| self.right.rows(*id).len() as f64).collect(),
            self.ids[1].iter().map(|id| on_left.get(*id as usize).copied().unwrap_or_default()).collect(),
        ]
    }

    /// The number of matching pairs if no row may be in two.
    pub fn disjoint_pairs(&self) -> f64 {
        let mut on_left = vec![0; self.count];
        self.ids[0].iter().filter(|id| **id != NO_MATCH).for_each(|id| on_left[*id as usize] += 1);
        (0..).zip(on_left).map(|(id, rows)| self.right.rows(id).len().min(rows)).sum::<usize>() as f64
    }

    /// A stratified sample of the matching pairs: one from each stretch of equal length.
    pub fn pairs(&self, fraction: f64) -> [Vec<u32>; 2] {
        let mut pairs = [Vec::new(), Vec::new()];
        let place = |index: usize| {
            if fraction >= 1.0 { index as u64 } else { ((index as f64 + chance(1, index as u64)) / fraction) as u64 }
        };
        let (mut passed, mut next) = (0, place(0));
        for (row, id) in (0..).zip(&self.ids[0]) {
            let partners = self.right.rows(*id);
            while let Some(partner) = usize::try_from(next - passed).ok().and_then(|index| partners.get(index)) {
                pairs[0].push(row);
                pairs[1].push(*partner);
                next = place(pairs[0].len());
            }
            passed += partners.len() as u64;
        }
        pairs
    }
}

/// For each row of each side a number under the returned count, the same for rows whose keys are equal.
fn key_ids(sides: &[RowSample; 2], keys: &[JoinKey]) -> Option<([Vec<u32>; 2], usize)> {
    let (mut codes, mut count) = (Vec::new(), 1);
    for key in keys {
        let columns = [sides[0].column(key.left)?, sides[1].column(key.right)?];
        // The side with fewer rows looks its values up in the other's dictionary.
        let few = usize::from(sides[1].len < sides[0].len);
        let mut pair =
            [columns[1 - few].codes.to_vec(), translated(&columns[few], &columns[1 - few].dictionary, key.null_safe)];
        pair.rotate_left(1 - few);
        codes.push(pair);
        count = columns[1 - few].dictionary.len();
    }
    if codes.len() == 1 {
        return Some((codes.pop()?, count));
    }
    let mut numbers = FxHashMap::default();
    let ids = [0, 1].map(|side| {
        let columns: Vec<&[u32]> = codes.iter().map(|pair| &pair[side][..]).collect();
        let ids = combined_ids(&columns, sides[side].len, &mut numbers).into_iter().enumerate();
        ids.map(|(row, id)| if columns.iter().any(|codes| codes[row] == NO_MATCH) { NO_MATCH } else { id }).collect()
    });
    Some((ids, numbers.len()))
}

/// The codes that `values` have in another dictionary.
fn translated(values: &SampleColumn, dictionary: &[Value], null_joins: bool) -> Vec<u32> {
    let (mut translations, mut next) = (vec![NO_MATCH; values.dictionary.len()], 0);
    let rows: Vec<u32> = (0..values.codes.len() as u32).collect();
    for code in in_use(values, &rows) {
        let value = &values.dictionary[code];
        // Both dictionaries are sorted, so the search gallops on from where the last one ended.
        let mut leap = 1;
        while dictionary.get(next + leap - 1).is_some_and(|known| known < value) {
            (next, leap) = (next + leap, leap * 2);
        }
        next += dictionary[next..dictionary.len().min(next + leap - 1)].partition_point(|known| known < value);
        if dictionary.get(next) == Some(value) && (null_joins || !value.is_null()) {
            translations[code] = next as u32;
        }
    }
    values.codes.iter().map(|code| translations[*code as usize]).collect()
}

/// Rows sorted by the number of their key.
struct Buckets {
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Buckets {
    fn new(ids: &[u32], count: usize) -> Self {
        let keyed = || (0..).zip(ids).filter(|(_, id)| **id != NO_MATCH);
        let mut starts = vec![0; count + 2];
        keyed().for_each(|(_, id)| starts[*id as usize + 2] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut rows = vec![0; ids.len()];
        for (row, id) in keyed() {
            let next = &mut starts[*id as usize + 1];
            rows[*next as usize] = row;
            *next += 1;
        }
        Self { starts, rows }
    }

    fn rows(&self, id: u32) -> &[u32] {
        if id == NO_MATCH {
            &[]
        } else {
            &self.rows[self.starts[id as usize] as usize..self.starts[id as usize + 1] as usize]
        }
    }
}
