//! The checks that the fields of a placement request share. Each refusal points at its field.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::api::json::Count;
use crate::api::scope::checked_name;
use crate::refusal::Refusal;

/// Products of a few such numbers stay finite.
const LARGEST: f64 = 1e15;
const SMALLEST: f64 = 1e-9;

pub fn between(value: f64, range: RangeInclusive<f64>, field: &str) -> Result<f64, Refusal> {
    if range.contains(&value) {
        return Ok(value);
    }
    let message = format!("`{field}` lies between {:?} and {:?}, not at {value:?}", range.start(), range.end());
    Err(Refusal::wrong("invalid_value", message).within(field))
}

/// Zero or more.
pub fn amount(value: f64, field: &str) -> Result<f64, Refusal> {
    if value < 0.0 {
        return Err(Refusal::wrong("invalid_value", format!("`{field}` cannot be negative")).within(field));
    }
    between(value, 0.0..=LARGEST, field).map(f64::abs)
}

pub fn optional_amount(value: Option<f64>, field: &str) -> Result<Option<f64>, Refusal> {
    value.map(|value| amount(value, field)).transpose()
}

pub fn positive(value: f64, field: &str) -> Result<f64, Refusal> {
    if value <= 0.0 {
        return Err(Refusal::wrong("invalid_value", format!("`{field}` must be above 0")).within(field));
    }
    between(value, SMALLEST..=LARGEST, field)
}

pub fn optional_positive(value: Option<f64>, field: &str) -> Result<Option<f64>, Refusal> {
    value.map(|value| positive(value, field)).transpose()
}

/// One or more.
pub fn optional_count(value: Option<Count>, field: &str) -> Result<Option<usize>, Refusal> {
    value.map(|Count(count)| positive(count.into(), field).map(|_| count as usize)).transpose()
}

pub fn at_most(count: usize, most: usize, what: &str) -> Result<(), Refusal> {
    if count > most {
        return Err(Refusal::too_large("placement_too_large", format!("there may be {most} {what} at most")));
    }
    Ok(())
}

pub fn inside<T>(field: &str, result: Result<T, Refusal>) -> Result<T, Refusal> {
    result.map_err(|refusal| refusal.within(field))
}

pub fn each<B, T>(bodies: &[B], mut convert: impl FnMut(&B) -> Result<T, Refusal>) -> Result<Vec<T>, Refusal> {
    bodies.iter().enumerate().map(|(index, body)| convert(body).map_err(|refusal| refusal.within(index))).collect()
}

/// The names of things of one kind, numbered as they came.
pub struct Names {
    kind: &'static str,
    numbers: BTreeMap<String, usize>,
}

impl Names {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, numbers: BTreeMap::new() }
    }

    /// Of names that are known to differ.
    pub fn of<'a>(kind: &'static str, names: impl IntoIterator<Item = &'a String>) -> Self {
        Self { kind, numbers: names.into_iter().cloned().zip(0..).collect() }
    }

    pub fn add(&mut self, name: &str, field: &str) -> Result<String, Refusal> {
        let name = checked_name(name, field)?;
        if self.numbers.insert(name.clone(), self.numbers.len()).is_some() {
            let message = format!("there is already a {} `{name}`", self.kind);
            return Err(Refusal::wrong("repeated_name", message).within(field));
        }
        Ok(name)
    }

    pub fn get(&self, name: &str) -> Option<usize> {
        self.numbers.get(name).copied()
    }

    pub fn find(&self, name: &str, field: &str) -> Result<usize, Refusal> {
        self.get(name).ok_or_else(|| self.unknown(name).within(field))
    }

    pub fn unknown(&self, name: &str) -> Refusal {
        let shown: String = name.chars().take(200).collect();
        Refusal::wrong("unknown_name", format!("there is no {} `{shown}`", self.kind))
            .suggesting(name, self.numbers.keys())
    }
}
