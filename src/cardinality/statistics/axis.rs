//! Places discrete values on a number line on which neighbours are 1 apart.
//!
//! Warehouses often key days as integers such as 20241231, whose successor is 20250101. Those count as days.

use chrono::{Datelike, NaiveDate};

use crate::types::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Axis {
    Integers,
    Dates,
    /// Integers in the form `yyyyMMdd`.
    CompactDates,
}

impl Axis {
    /// The axis of a column or bucket that runs from `min` to `max`, if its values are discrete.
    pub fn between(min: &Value, max: &Value) -> Option<Self> {
        match (min, max) {
            (Value::Int(min), Value::Int(max)) if compact_date(*min).and(compact_date(*max)).is_some() => {
                Some(Self::CompactDates)
            }
            (Value::Int(_), Value::Int(_)) => Some(Self::Integers),
            (Value::Date(_), Value::Date(_)) => Some(Self::Dates),
            _ => None,
        }
    }

    /// Dates are placed at their days since 1970.
    pub fn position(self, value: &Value) -> Option<f64> {
        match (self, value) {
            (Self::CompactDates, Value::Int(number)) => compact_date(*number).map(|date| date.to_epoch_days().into()),
            (Self::CompactDates, _) => None,
            _ => value.as_number(),
        }
    }

    /// The value nearest to a position.
    pub fn value_at(self, position: f64) -> Option<Value> {
        Some(match self {
            Self::Integers => Value::Int(position.round() as i64),
            Self::Dates => Value::Date(position.round() as i32),
            Self::CompactDates => {
                let date = NaiveDate::from_epoch_days(position.round() as i32)?;
                Value::Int(i64::from(date.year()) * 10_000 + i64::from(date.month() * 100 + date.day()))
            }
        })
    }
}

/// How many discrete values lie from `min` to `max`, both included.
pub fn span(min: &Value, max: &Value) -> Option<f64> {
    let axis = Axis::between(min, max)?;
    Some(axis.position(max)? - axis.position(min)? + 1.0)
}

fn compact_date(number: i64) -> Option<NaiveDate> {
    let year = Some(number / 10_000).filter(|year| (1800..=2200).contains(year))?;
    NaiveDate::from_ymd_opt(year as i32, (number / 100 % 100) as u32, (number % 100) as u32)
}
