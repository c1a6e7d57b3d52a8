//! A sample of the rows at one place in a plan.

use std::rc::Rc;
use std::sync::Arc;

use super::evaluate::passing_values;
use super::{Measure, chance};
use crate::logical::plan::ColumnId;
use crate::stats::{Sample, SampleColumn, Value};

/// An operator that would make more rows than this makes a sample of them.
pub const MOST_ROWS: usize = 60_000;
/// The highest rate of a draw that is not the very rows, as a rate of 1 promises.
pub const NEARLY_WHOLE: f64 = 0.99;
/// In place of a row's index, for the nulls that an outer join adds.
pub const PADDING: u32 = u32::MAX;

/// The key of a draw whose rows are copies of rows that were drawn alone.
const ORIGINAL_ROW: ColumnId = ColumnId(u32::MAX);

#[derive(Clone, Default)]
pub struct Draw {
    pub len: usize,
    /// The chance that a row is here.
    pub rate: f64,
    /// Equal columns by whose value rows were drawn together; none if each row was drawn alone.
    pub key: Vec<ColumnId>,
    /// Whether every row is here whose key hashes under `rate`.
    pub has_whole_keys: bool,
    /// The share of the key's values that were in fact drawn, where that is known.
    pub key_share: Option<f64>,
    /// False once rows were kept, dropped or made up by chance, for want of data to decide by.
    pub is_real: bool,
    /// For each row that belongs here, how many more were kept that a join would have dropped by chance. They tell
    /// shares and means just as well, and a small draw needs them all.
    pub surplus: f64,
    parts: Vec<Part>,
}

/// Columns that share their rows. Filters and joins only rearrange the indexes; values are looked up when needed.
#[derive(Clone)]
struct Part {
    /// `None` for all, in order.
    rows: Option<Rc<[u32]>>,
    columns: Rc<[(ColumnId, SampleColumn)]>,
    /// The address of the table's sample, if this is part of one.
    sample: Option<usize>,
}

/// The draw that tells most about the rows in general.
pub fn best(draws: &[Draw]) -> Option<&Draw> {
    let worth = |draw: &Draw| {
        (draw.len as f64 + 1.0) / (1.0 + draw.surplus) * draw.trust() * if draw.is_whole() { 1e9 } else { 1.0 }
    };
    draws.iter().reduce(|best, next| if worth(next) > worth(best) { next } else { best })
}

impl Draw {
    /// `columns` have their indexes in the table.
    pub fn of(sample: &Sample, columns: &[(ColumnId, usize)]) -> Self {
        let columns = columns.iter().filter_map(|(id, index)| Some((*id, sample.column(*index)?))).collect();
        let part =
            Part { rows: None, columns, sample: (sample.rate < 1.0).then_some(std::ptr::from_ref(sample).addr()) };
        Self { len: sample.rows, rate: sample.rate, is_real: true, parts: vec![part], ..Self::default() }
    }

    /// Its columns are still to be added.
    pub fn without_columns(len: usize, rate: f64) -> Self {
        Self { len, rate, ..Self::default() }
    }

    pub fn is_whole(&self) -> bool {
        self.rate >= 1.0
    }

    pub fn is_exact(&self) -> bool {
        self.is_whole() && self.is_real
    }

    /// The share of rows that this draw cannot speak for.
    pub fn unseen(&self) -> f64 {
        if self.is_real { (1.0 - self.rate).max(0.0) } else { 1.0 }
    }

    /// What a row of this draw is worth beside a real one that was drawn alone.
    pub fn trust(&self) -> f64 {
        (if self.is_real { 1.0 } else { 0.1 }) * if self.key.is_empty() { 1.0 } else { 0.4 }
    }

    pub fn whole_keys(&self) -> &[ColumnId] {
        if self.has_whole_keys { &self.key } else { &[] }
    }

    /// Whether each group by `keys` is here with all its rows, or not at all.
    pub fn has_whole_groups(&self, keys: &[ColumnId]) -> bool {
        self.is_whole() || self.whole_keys().iter().any(|key| keys.contains(key))
    }

    /// Two draws from one sample are not independent: each row would meet itself.
    pub fn shares_rows_with(&self, other: &Self) -> bool {
        self.parts.iter().any(|own| own.sample.is_some() && other.parts.iter().any(|part| part.sample == own.sample))
    }

    /// In a join of a sample with itself, whether each row met its own copy. That happens far more often than two
    /// given rows are both drawn.
    pub fn meets_itself(&self) -> Option<impl Fn(usize) -> bool> {
        let twins = self.parts.iter().enumerate().find_map(|(index, own)| {
            let twin = self.parts[..index].iter().find(|part| own.sample.is_some() && part.sample == own.sample)?;
            own.rows.as_ref().zip(twin.rows.as_ref())
        });
        twins.map(|(own, twin)| |row: usize| own[row] == twin[row])
    }

    /// Notes that these rows are copies of `rows`, so that copies of one do not pass for independent.
    pub fn drawn_as(&mut self, rows: &[u32]) {
        let originals = rows.iter().max().map_or(0, |last| *last as usize + 1);
        self.add(vec![(
            ORIGINAL_ROW,
            SampleColumn { dictionary: vec![Value::Null; originals].into(), codes: rows.into() },
        )]);
        self.key = vec![ORIGINAL_ROW];
    }

    pub fn has(&self, column: ColumnId) -> bool {
        self.find(column).is_some()
    }

    fn find(&self, column: ColumnId) -> Option<(&Part, &SampleColumn)> {
        self.parts.iter().find_map(|part| {
            Some((part, &part.columns[part.columns.binary_search_by_key(&column, |(id, _)| *id).ok()?].1))
        })
    }

    pub fn column(&self, column: ColumnId) -> Option<SampleColumn> {
        let (part, values) = self.find(column)?;
        let Some(rows) = &part.rows else { return Some(values.clone()) };
        let lacks_null = !values.dictionary.first().is_some_and(Value::is_null) && rows.contains(&PADDING);
        let dictionary = if lacks_null {
            [Value::Null].iter().chain(&*values.dictionary).cloned().collect()
        } else {
            Arc::clone(&values.dictionary)
        };
        let code = |row: &u32| values.codes.get(*row as usize).map_or(0, |code| code + u32::from(lacks_null));
        Some(SampleColumn { dictionary, codes: rows.iter().map(code).collect() })
    }

    /// For each row, a number that it shares with the rows that it was drawn with.
    pub fn units(&self) -> Option<SampleColumn> {
        self.key.iter().find_map(|key| self.column(*key))
    }

    pub fn add(&mut self, mut columns: Vec<(ColumnId, SampleColumn)>) {
        columns.sort_by_key(|(id, _)| *id);
        self.parts.extend((!columns.is_empty()).then(|| Part { rows: None, columns: columns.into(), sample: None }));
    }

    /// Without the parts that hold no wanted column.
    pub fn keeping(&self, is_wanted: &dyn Fn(ColumnId) -> bool) -> Self {
        let is_needed = |part: &&Part| {
            part.sample.is_some() || part.columns.iter().any(|(id, _)| is_wanted(*id) || self.key.contains(id))
        };
        Self { parts: self.parts.iter().filter(is_needed).cloned().collect(), key: self.key.clone(), ..*self }
    }

    /// With the wanted columns alone.
    pub fn only(&self, is_wanted: &dyn Fn(ColumnId) -> bool) -> Self {
        let only = |part: &Part| Part {
            columns: part.columns.iter().filter(|(id, _)| is_wanted(*id)).cloned().collect(),
            ..part.clone()
        };
        Self { parts: self.parts.iter().map(only).collect(), key: self.key.clone(), ..*self }
    }

    /// These rows, in this order; [`PADDING`] gives a row of nulls.
    pub fn take(&self, rows: &[u32]) -> Self {
        let shared: Rc<[u32]> = rows.into();
        let taken = |part: &Part| {
            let through =
                |own: &Rc<[u32]>| rows.iter().map(|row| own.get(*row as usize).copied().unwrap_or(PADDING)).collect();
            Part { rows: Some(part.rows.as_ref().map_or_else(|| Rc::clone(&shared), through)), ..part.clone() }
        };
        Self { len: rows.len(), parts: self.parts.iter().map(taken).collect(), key: self.key.clone(), ..*self }
    }

    /// With the columns of `other`, which has as many rows, beside its own.
    pub fn beside(mut self, other: Self) -> Self {
        self.parts.extend(other.parts);
        Self { is_real: self.is_real && other.is_real, ..self }
    }

    /// The steps that it takes to rearrange so many rows.
    pub fn cost(&self, rows: usize) -> usize {
        rows * (1 + self.parts.len()) / 2
    }

    /// A share of the rows, chosen by chance: for a filter that cannot be run.
    pub fn thinned(&self, share: f64, salt: u64) -> Self {
        let rows: Vec<u32> = (0..self.len as u32).filter(|row| chance(salt, (*row).into()) < share).collect();
        Self { is_real: self.is_real && share >= 1.0, ..self.take(&rows) }
    }

    /// As a sample of so many `rows`, which are not the ones that it was drawn from.
    pub fn standing_for(self, rows: f64) -> Self {
        Self {
            rate: (self.len as f64 / rows.max(1.0)).min(NEARLY_WHOLE),
            is_real: false,
            has_whole_keys: false,
            ..self
        }
    }

    /// With a column that says whether each row has a partner.
    pub fn marked(&self, column: ColumnId, marks: impl Iterator<Item = bool>) -> Self {
        let mut marked = self.clone();
        let dictionary = [Value::Bool(false), Value::Bool(true)].into();
        marked.add(vec![(column, SampleColumn { dictionary, codes: marks.map(u32::from).collect() })]);
        marked
    }

    pub fn without_surplus(&self) -> Self {
        Self {
            surplus: 0.0,
            ..if self.surplus > 0.0 { self.thinned(1.0 / (1.0 + self.surplus), 0) } else { self.clone() }
        }
    }

    /// As if it had been drawn by the values of `column`, at `rate`.
    pub fn cut(&self, column: ColumnId, rate: f64) -> Option<Self> {
        let is_drawn = |value: &Value| Some(!value.is_null() && value.key_fraction() < rate);
        let rows = passing_values(&self.column(column)?, &self.all_rows(), is_drawn)?;
        let key = if self.is_whole() { vec![column] } else { self.key.clone() };
        Some(Self { rate, key, has_whole_keys: true, key_share: None, ..self.take(&rows) })
    }

    pub fn all_rows(&self) -> Vec<u32> {
        (0..self.len as u32).collect()
    }

    /// The mean of `amounts`, one for each of `rows`, with the noise of drawing rows together in mind.
    pub fn mean(&self, rows: impl Iterator<Item = (u32, f64)>) -> Option<Measure> {
        let Some(units) = self.units() else {
            return Measure::ratio(rows.map(|(_, amount)| (amount, 1.0)), self.unseen());
        };
        let mut totals = vec![(0.0, 0.0); units.dictionary.len()];
        for (row, amount) in rows {
            let total = &mut totals[units.codes[row as usize] as usize];
            *total = (total.0 + amount, total.1 + 1.0);
        }
        Measure::ratio(totals.into_iter(), self.unseen())
    }
}
