//! One column of a batch of rows, in the few forms that the summary hashes and counts.

use std::fmt::Write;
use std::ops::Range;

use arrow_array::{Array, BinaryViewArray, Float64Array, Int64Array, StringViewArray};

use super::hash;
use crate::types::Value;

/// A summary keeps about this many bytes of a value. Longer text is cut, and marked with a digest of the whole.
pub const MAX_VALUE_BYTES: usize = 1024;
const WORD_BYTES: usize = 8;

pub enum Cells {
    Integers(Integral, Int64Array),
    Floats(Float64Array),
    Texts(StringViewArray),
    Binaries(BinaryViewArray),
    /// The slow path, for values that fit no other form.
    Values(Vec<Value>),
    /// Arrays, and maps as arrays of pairs: each row is a range of the items, or null.
    Lists {
        rows: Vec<Option<Range<usize>>>,
        items: Box<Cells>,
    },
    Structs {
        is_present: Vec<bool>,
        fields: Vec<Cells>,
    },
}

/// What an integer stands for.
#[derive(Clone, Copy)]
pub enum Integral {
    Bool,
    Int,
    Date,
    Timestamp,
}

impl Integral {
    fn value(self, number: i64) -> Value {
        match self {
            Self::Bool => Value::Bool(number != 0),
            Self::Int => Value::Int(number),
            Self::Date => Value::Date(number as i32),
            Self::Timestamp => Value::Timestamp(number),
        }
    }
}

impl Cells {
    pub fn rows(&self) -> usize {
        match self {
            Self::Integers(_, array) => array.len(),
            Self::Floats(array) => array.len(),
            Self::Texts(array) => array.len(),
            Self::Binaries(array) => array.len(),
            Self::Values(values) => values.len(),
            Self::Lists { rows, .. } => rows.len(),
            Self::Structs { is_present, .. } => is_present.len(),
        }
    }

    /// The row's value, cut to about [`MAX_VALUE_BYTES`].
    pub fn value(&self, row: usize) -> Value {
        self.value_within(row, &mut { MAX_VALUE_BYTES })
    }

    fn value_within(&self, row: usize, room: &mut usize) -> Value {
        let value = match self {
            Self::Integers(integral, array) if array.is_valid(row) => integral.value(array.value(row)),
            Self::Floats(array) if array.is_valid(row) => float(array.value(row)),
            Self::Texts(array) if array.is_valid(row) => text(array.value(row)),
            Self::Binaries(array) if array.is_valid(row) => hexadecimal(array.value(row)),
            Self::Values(values) => values[row].clone(),
            Self::Lists { rows, items } => rows[row].clone().map_or(Value::Null, |range| {
                Value::Nested(range.map_while(|item| (*room > 0).then(|| items.value_within(item, room))).collect())
            }),
            Self::Structs { is_present, fields } if is_present[row] => {
                Value::Nested(fields.iter().map(|field| field.value_within(row, room)).collect())
            }
            _ => Value::Null,
        };
        *room = room.saturating_sub(if let Value::Text(text) = &value { text.len().max(1) } else { WORD_BYTES / 2 });
        value
    }

    /// Calls `visit` with each row that is not null, and the hash of its [`Self::value`].
    #[inline]
    pub fn for_each_hash(&self, mut visit: impl FnMut(usize, u64)) {
        match self {
            Self::Integers(Integral::Date, days) => {
                each_valid(days, |row| visit(row, hash::of_date(days.value(row) as i32)))
            }
            Self::Integers(_, array) => each_valid(array, |row| visit(row, hash::of_integer(array.value(row)))),
            Self::Floats(array) => each_valid(array, |row| visit(row, hash::of_float(array.value(row)))),
            Self::Texts(array) => each_valid(array, |row| match array.value(row) {
                long if long.len() > MAX_VALUE_BYTES => visit(row, hash::of_value(&text(long))),
                short => visit(row, hash::of_bytes(short.as_bytes())),
            }),
            _ => {
                let values = (0..self.rows()).map(|row| (row, self.value(row)));
                values
                    .filter(|(_, value)| !value.is_null())
                    .for_each(|(row, value)| visit(row, hash::of_value(&value)));
            }
        }
    }

    /// The least and the greatest of the values that [`Value::is_ordered`].
    pub fn extremes(&self) -> Option<(Value, Value)> {
        match self {
            Self::Integers(integral, array) => {
                extremes(array.iter().flatten()).map(|(min, max)| (integral.value(min), integral.value(max)))
            }
            Self::Floats(array) => {
                let finite = array.iter().flatten().filter(|number| number.is_finite());
                extremes(finite).map(|(min, max)| (float(min), float(max)))
            }
            Self::Texts(array) if array.lengths().all(|length| length as usize <= MAX_VALUE_BYTES) => {
                extremes(array.iter().flatten()).map(|(min, max)| (text(min), text(max)))
            }
            Self::Lists { .. } | Self::Structs { .. } => None,
            _ => extremes((0..self.rows()).map(|row| self.value(row)).filter(Value::is_ordered)),
        }
    }

    /// What all values take in memory, uncut; a number counts as a word.
    pub fn bytes(&self) -> u64 {
        let words = |count: usize| (count * WORD_BYTES) as u64;
        match self {
            Self::Integers(_, array) => words(array.len() - array.null_count()),
            Self::Floats(array) => words(array.len() - array.null_count()),
            Self::Texts(array) => valid_sum(array, array.lengths()),
            Self::Binaries(array) => valid_sum(array, array.lengths()),
            Self::Values(values) => words(values.iter().filter(|value| !value.is_null()).count()),
            Self::Lists { items, .. } => items.bytes(),
            Self::Structs { fields, .. } => fields.iter().map(Self::bytes).sum(),
        }
    }

    /// The number of items in all arrays or maps.
    pub fn items(&self) -> u64 {
        match self {
            Self::Lists { rows, .. } => rows.iter().flatten().map(|range| range.len() as u64).sum(),
            _ => 0,
        }
    }
}

impl Value {
    /// As a summary keeps it: long text is cut.
    pub fn shortened(&self) -> Self {
        match self {
            Self::Text(long) if long.len() > MAX_VALUE_BYTES => text(long),
            Self::Float(number) => float(*number),
            other => other.clone(),
        }
    }

    /// Whether a minimum, a maximum or a histogram may hold it.
    pub(super) fn is_ordered(&self) -> bool {
        match self {
            Self::Null | Self::Nested(_) => false,
            Self::Float(number) => number.is_finite(),
            _ => true,
        }
    }
}

#[inline]
fn each_valid(array: &impl Array, visit: impl FnMut(usize)) {
    match array.nulls() {
        Some(nulls) => nulls.valid_indices().for_each(visit),
        None => (0..array.len()).for_each(visit),
    }
}

fn valid_sum(array: &impl Array, lengths: impl Iterator<Item = u32>) -> u64 {
    match array.nulls() {
        Some(nulls) => lengths.zip(nulls).map(|(length, is_valid)| if is_valid { length.into() } else { 0 }).sum(),
        None => lengths.map(u64::from).sum(),
    }
}

fn extremes<T: PartialOrd + Clone>(mut items: impl Iterator<Item = T>) -> Option<(T, T)> {
    let first = items.next()?;
    Some(items.fold((first.clone(), first), |(min, max), item| {
        if item < min {
            (item, max)
        } else if item > max {
            (min, item)
        } else {
            (min, max)
        }
    }))
}

/// Equal values must be stored alike, whichever comes first: one zero, and one NaN.
fn float(number: f64) -> Value {
    Value::Float(if number.is_nan() { f64::NAN } else { number + 0.0 })
}

fn text(text: &str) -> Value {
    if text.len() <= MAX_VALUE_BYTES {
        return Value::Text(text.into());
    }
    let start = &text[..text.floor_char_boundary(MAX_VALUE_BYTES)];
    Value::Text(format!("{start}…{:016X}", digest(text.as_bytes())).into())
}

fn hexadecimal(bytes: &[u8]) -> Value {
    let start = &bytes[..bytes.len().min(MAX_VALUE_BYTES / 2)];
    let mut text = String::with_capacity(2 * start.len());
    start.iter().for_each(|byte| _ = write!(text, "{byte:02X}"));
    if start.len() < bytes.len() {
        _ = write!(text, "…{:016X}", digest(bytes));
    }
    Value::Text(text.into())
}

/// Hashes only the length and both ends, because a Parquet dictionary can repeat a huge value in every row.
fn digest(bytes: &[u8]) -> u64 {
    let end = bytes.len().min(8 * MAX_VALUE_BYTES);
    let ends = hash::chained(hash::of_bytes(&bytes[..end]), hash::of_bytes(&bytes[bytes.len() - end..]) as i64);
    hash::chained(ends, bytes.len() as i64)
}
