//! Date and time dimensions, whose key, date, week, month, quarter and year all rise together.
//!
//! A calendar may list 200 years while a fact table covers 5. If columns were independent, `year = 2024` would leave
//! 366 keys scattered over 200 years, and only 9 of them would join. In truth they are neighbours, and all join. So a
//! range of one such column is converted to a range of the calendar's rows, and from there to ranges of the others.

use std::ops::Range;

use chrono::{Datelike, NaiveDate};

use super::axis::{self, Axis};
use super::distribution::range;
use crate::stats::{Column, Scale, Table};
use crate::types::Value;

const DAYS_PER_YEAR: f64 = 365.2425;
/// A shorter table of days covers too little time for its keys' positions to matter.
const MIN_DAYS: f64 = 60.0;
/// The rows of a table with one for each minute or each second of a day.
const CLOCK_ROWS: [f64; 2] = [1_440.0, 86_400.0];
/// The distinct counts of columns that start over, such as the month of the year.
const CYCLES: [f64; 8] = [4.0, 7.0, 12.0, 31.0, 52.0, 53.0, 365.0, 366.0];

/// A table with one row for each day of a range, or for each minute or second of a day.
pub struct Calendar {
    rows: f64,
    /// `None` for a table of times of day.
    first_day: Option<NaiveDate>,
}

/// How the values of a column, such as a year, map to the rows of its calendar.
#[derive(Clone, Copy)]
pub struct Period {
    /// The rows that have one value.
    pub rows: f64,
    /// The rows that the first period lacks, because the calendar starts in its middle.
    offset: f64,
    numbering: Numbering,
}

#[derive(Clone, Copy)]
enum Numbering {
    /// Periods are numbered one after the other, from this position on the axis.
    Serial(Axis, f64),
    /// Periods are named by their year and their number within it, as in `2024Q3` or 202407. This is the first year.
    WithinYear(f64),
}

impl Calendar {
    pub fn of(table: &Table) -> Option<Self> {
        let rows = table.rows?.0;
        let mut keys = table.columns.iter().filter(|column| is_dense_key(column, rows)).peekable();
        keys.peek()?;
        let first_day = keys.find_map(|column| {
            let [min, max] = range(column)?;
            let axis = Axis::between(min, max).filter(|axis| *axis != Axis::Integers)?;
            NaiveDate::from_epoch_days(axis.position(min)? as i32)
        });
        (first_day.is_some() && rows >= MIN_DAYS || CLOCK_ROWS.contains(&rows)).then_some(Self { rows, first_day })
    }

    /// The period that a column numbers, if its range and distinct count fit one.
    pub fn period(&self, column: &Column) -> Option<Period> {
        let [min, max] = range(column)?;
        let span = axis::span(min, max);
        let serial = |rows: f64, offset: f64| {
            let axis = Axis::between(min, max)?;
            Some(Period { rows, offset, numbering: Numbering::Serial(axis, axis.position(min)?) })
        };
        if is_dense_key(column, self.rows) {
            return serial(1.0, 0.0);
        }
        let Some(first_day) = self.first_day else {
            return serial(self.rows / 24.0, 0.0).filter(|_| span == Some(24.0));
        };
        let (first_year, days_into_year) = (f64::from(first_day.year()), f64::from(first_day.ordinal0()));
        let counts = |count: f64, days: f64| (count - self.rows / days).abs() <= 2.0 + 0.1 * self.rows / days;
        let starts_with_year = year_and_number(min).is_some_and(|(year, _)| (year - first_year).abs() <= 1.0);
        if starts_with_year && span.is_some_and(|span| counts(span, DAYS_PER_YEAR)) && min.to_string().len() == 4 {
            return serial(DAYS_PER_YEAR, days_into_year);
        }
        [DAYS_PER_YEAR / 4.0, DAYS_PER_YEAR / 12.0, 7.0].into_iter().find_map(|days| match span {
            Some(span) if counts(span, days) && !CYCLES.contains(&span) => serial(days, days_into_year % days),
            _ if starts_with_year && counts(column.distinct?.0, days) => {
                Some(Period { rows: days, offset: days_into_year, numbering: Numbering::WithinYear(first_year) })
            }
            _ => None,
        })
    }
}

impl Period {
    /// The calendar's rows whose values run from `min` to `max`.
    pub fn rows_between(self, min: &Value, max: &Value) -> Option<Range<f64>> {
        let first_row = |value: &Value| {
            let from_start = match self.numbering {
                Numbering::Serial(axis, first) => (axis.position(value)? - first) * self.rows,
                Numbering::WithinYear(first) => {
                    let (year, number) = year_and_number(value)?;
                    (year - first) * DAYS_PER_YEAR + (number? - 1.0) * self.rows
                }
            };
            Some(from_start - self.offset)
        };
        Some(first_row(min)?..first_row(max)? + self.rows)
    }

    /// The least and the greatest value in some of the calendar's rows, if periods are numbered serially.
    pub fn values_in(self, rows: &Range<f64>) -> Option<[Value; 2]> {
        let Numbering::Serial(axis, first) = self.numbering else { return None };
        // Months and years differ in length, so a row or two at either end may belong to the neighbouring period.
        let margin = (self.rows / 2.0).min(2.0).min((rows.end - rows.start) / 2.0);
        let value = |row: f64| axis.value_at(first + ((row + self.offset) / self.rows).floor());
        Some([value(rows.start + margin)?, value(rows.end - margin)?])
    }
}

/// Whether a column numbers the table's rows without gaps, but for a few rows that stand for unknown members.
fn is_dense_key(column: &Column, rows: f64) -> bool {
    let span = range(column).and_then(|[min, max]| axis::span(min, max));
    let is_unique = column.distinct.is_none_or(|distinct| distinct.0 >= 0.85 * rows);
    column.scale == Scale::NONE && is_unique && span.is_some_and(|span| (span - rows).abs() <= 0.02 * rows)
}

/// The four digits that a value starts with, and the number that its other digits form.
fn year_and_number(value: &Value) -> Option<(f64, Option<f64>)> {
    let digits: String = value.to_string().chars().filter(char::is_ascii_digit).take(6).collect();
    let (year, number) = digits.split_at_checked(4)?;
    Some((year.parse().ok()?, number.parse().ok()))
}
