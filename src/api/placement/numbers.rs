//! The checks that the numbers of a placement request share. Each refusal points at its field.

use std::ops::RangeInclusive;

use crate::api::check::invalid;
use crate::api::json::Count;
use crate::types::refusal::Refusal;

/// The largest number allowed, chosen so that products of a few stay finite.
const LARGEST: f64 = 1e15;
const SMALLEST: f64 = 1e-9;

pub fn between(value: f64, range: RangeInclusive<f64>, field: &str) -> Result<f64, Refusal> {
    if range.contains(&value) {
        return Ok(value);
    }
    let message = format!("`{field}` must be between {:?} and {:?}, not {value:?}", range.start(), range.end());
    Err(invalid(field, message))
}

/// Checks that a number is zero or more.
pub fn amount(value: f64, field: &str) -> Result<f64, Refusal> {
    if value < 0.0 {
        return Err(invalid(field, format!("`{field}` cannot be negative")));
    }
    between(value, 0.0..=LARGEST, field).map(f64::abs)
}

pub fn optional_amount(value: Option<f64>, field: &str) -> Result<Option<f64>, Refusal> {
    value.map(|value| amount(value, field)).transpose()
}

pub fn positive(value: f64, field: &str) -> Result<f64, Refusal> {
    if value <= 0.0 {
        return Err(invalid(field, format!("`{field}` must be above 0")));
    }
    between(value, SMALLEST..=LARGEST, field)
}

pub fn optional_positive(value: Option<f64>, field: &str) -> Result<Option<f64>, Refusal> {
    value.map(|value| positive(value, field)).transpose()
}

/// Checks that a count is one or more.
pub fn optional_count(value: Option<Count>, field: &str) -> Result<Option<usize>, Refusal> {
    value.map(|Count(count)| positive(count.into(), field).map(|_| count as usize)).transpose()
}

pub fn at_most(count: usize, max: usize, what: &str) -> Result<(), Refusal> {
    if count > max {
        return Err(Refusal::too_large("placement_too_large", format!("at most {max} {what} are allowed")));
    }
    Ok(())
}
