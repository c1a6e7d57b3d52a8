//! Dates, timestamps and intervals, all in UTC.

use std::fmt::Write;

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, Timelike};

use super::text::{arg, text};
use super::{as_integer, cast};
use crate::types::{DataType, MICROS_PER_DAY, Value};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
const SECOND: i64 = MICROS_PER_SECOND;
const DAY: i64 = MICROS_PER_DAY;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i64,
    pub micros: i64,
}

impl Interval {
    /// An interval of one unit, which is named as in an interval, `date_trunc` or `extract`.
    pub fn unit(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let (months, micros) = match name.strip_suffix('s').unwrap_or(&name) {
            "year" | "yyyy" | "yy" => (12, 0),
            "quarter" => (3, 0),
            "month" | "mon" | "mm" => (1, 0),
            "week" => (0, 7 * DAY),
            "day" | "dd" => (0, DAY),
            "hour" => (0, 3600 * SECOND),
            "minute" => (0, 60 * SECOND),
            "second" => (0, SECOND),
            "millisecond" => (0, 1000),
            "microsecond" => (0, 1),
            _ => return None,
        };
        Some(Self { months, micros })
    }

    /// Amounts and units in turn: `1 day -2 hours`.
    pub fn parse(text: &str) -> Option<Self> {
        let words: Vec<&str> = text.split_whitespace().filter(|word| !word.eq_ignore_ascii_case("interval")).collect();
        let (parts @ [_, ..], []) = words.as_chunks::<2>() else { return None };
        parts
            .iter()
            .try_fold(Self::default(), |sum, [amount, unit]| sum.plus(Self::unit(unit)?.times(amount.parse().ok()?)))
    }

    pub fn of(value: &Value) -> Option<Self> {
        let Value::Nested(parts) = value else { return None };
        let [Value::Int(months), Value::Int(micros)] = parts[..] else { return None };
        Some(Self { months, micros })
    }

    pub fn times(self, factor: f64) -> Self {
        Self { months: (self.months as f64 * factor) as i64, micros: (self.micros as f64 * factor) as i64 }
    }

    /// The interval's length, counting months at their average length.
    pub fn days(self) -> f64 {
        self.months as f64 * 365.25 / 12.0 + self.micros as f64 / DAY as f64
    }

    pub fn is_whole_days(self) -> bool {
        self.micros % DAY == 0
    }

    fn plus(self, other: Self) -> Option<Self> {
        Some(Self { months: self.months.checked_add(other.months)?, micros: self.micros.checked_add(other.micros)? })
    }
}

impl From<Interval> for Value {
    fn from(interval: Interval) -> Self {
        Self::Nested([Self::Int(interval.months), Self::Int(interval.micros)].into())
    }
}

pub fn micros_of(value: &Value) -> Option<i64> {
    match value {
        Value::Timestamp(micros) => Some(*micros),
        Value::Date(days) => i64::from(*days).checked_mul(DAY),
        Value::Text(text) => micros_of(&Value::parse(text, &DataType::Timestamp)?),
        _ => None,
    }
}

pub fn days_of(value: &Value) -> Option<i32> {
    i32::try_from(micros_of(value)?.div_euclid(DAY)).ok()
}

fn moment(value: &Value) -> Option<NaiveDateTime> {
    Some(DateTime::from_timestamp_micros(micros_of(value)?)?.naive_utc())
}

fn timestamp(moment: NaiveDateTime) -> Value {
    Value::Timestamp(moment.and_utc().timestamp_micros())
}

pub fn as_date(value: &Value) -> Option<Value> {
    days_of(value).map(Value::Date)
}

/// Moves a date, timestamp or interval by an interval or a number of days. A date stays one if it can.
pub fn shift(value: &Value, by: &Value, sign: i8) -> Option<Value> {
    let by = Interval::of(by).or_else(|| Some(Interval { months: 0, micros: as_integer(by)?.checked_mul(DAY)? }))?;
    let by = by.times(sign.into());
    if let Some(interval) = Interval::of(value) {
        return interval.plus(by).map(Value::from);
    }
    let (start, months) = (moment(value)?, Months::new(by.months.unsigned_abs().try_into().ok()?));
    let moved = if by.months < 0 { start.checked_sub_months(months) } else { start.checked_add_months(months) };
    let moved = Value::Timestamp(moved?.and_utc().timestamp_micros().checked_add(by.micros)?);
    if matches!(value, Value::Date(_)) && by.is_whole_days() { as_date(&moved) } else { Some(moved) }
}

pub fn shift_date(args: &[&Value], unit: &str, sign: i8) -> Option<Value> {
    let by = Interval::unit(unit)?.times(as_integer(args.get(1)?)? as f64);
    shift(&as_date(args.first()?)?, &by.into(), sign)
}

pub fn timestamp_add(args: &[&Value]) -> Option<Value> {
    let by = Interval::unit(&arg(args, 0)?)?.times(args.get(1)?.as_number()?);
    shift(&Value::Timestamp(micros_of(args.get(2)?)?), &by.into(), 1)
}

pub fn between(from: &Value, to: &Value) -> Option<Value> {
    Some(Interval { months: 0, micros: micros_of(to)?.checked_sub(micros_of(from)?)? }.into())
}

pub fn months_between(args: &[&Value]) -> Option<Value> {
    let months = |value: &Value| {
        moment(value).map(|at| f64::from(at.year()) * 12.0 + f64::from(at.month()) + f64::from(at.day()) / 31.0)
    };
    Some(Value::Float(months(args.first()?)? - months(args.get(1)?)?))
}

pub fn timestamp_diff(args: &[&Value]) -> Option<Value> {
    let (unit, from, to) = (Interval::unit(&arg(args, 0)?)?, *args.get(1)?, *args.get(2)?);
    Some(Value::Int(match unit.months {
        0 => Interval::of(&between(from, to)?)?.micros / unit.micros,
        months => months_between(&[to, from])?.as_number()? as i64 / months,
    }))
}

pub fn field(name: &str, value: &Value) -> Option<Value> {
    let at = moment(value)?;
    Some(Value::Int(match name.strip_suffix('s').unwrap_or(name) {
        "year" => at.year().into(),
        "quarter" => at.quarter().into(),
        "month" => at.month().into(),
        "week" => at.iso_week().week().into(),
        "day" => at.day().into(),
        "dayofweek" | "dow" => at.weekday().number_from_sunday().into(),
        "dayofweek_iso" | "dow_iso" => at.weekday().number_from_monday().into(),
        "weekday" => at.weekday().num_days_from_monday().into(),
        "doy" => at.ordinal().into(),
        "hour" => at.hour().into(),
        "minute" => at.minute().into(),
        "second" => at.second().into(),
        _ => return None,
    }))
}

pub fn truncate(unit: &str, value: &Value) -> Option<Value> {
    // 1970 began on a Thursday, and weeks begin on Mondays.
    const FIRST_MONDAY: i64 = 4 * DAY;
    let (unit, at) = (Interval::unit(unit)?, moment(value)?);
    if unit.months == 0 {
        let micros = at.and_utc().timestamp_micros();
        return Some(Value::Timestamp(micros - (micros - FIRST_MONDAY).rem_euclid(unit.micros)));
    }
    let month = at.month() - at.month0() % unit.months as u32;
    Some(timestamp(NaiveDate::from_ymd_opt(at.year(), month, 1)?.into()))
}

pub fn last_day(args: &[&Value]) -> Option<Value> {
    let at = moment(args.first()?)?;
    as_date(&timestamp(at.with_day(at.num_days_in_month().into())?))
}

pub fn make_date(args: &[&Value]) -> Option<Value> {
    let part = |index: usize| i32::try_from(as_integer(args.get(index)?)?).ok();
    let date = NaiveDate::from_ymd_opt(part(0)?, part(1)?.unsigned_abs(), part(2)?.unsigned_abs());
    date.map_or(Some(Value::Null), |date| as_date(&timestamp(date.into())))
}

pub fn format(value: &Value, pattern: &str) -> Option<Value> {
    let mut formatted = String::new();
    write!(formatted, "{}", moment(value)?.format_with_items(pattern_items(pattern)?.iter())).ok()?;
    Some(text(formatted))
}

/// `to_timestamp`, with or without a pattern.
pub fn read(args: &[&Value]) -> Option<Value> {
    let (Some(pattern), false) = (arg(args, 1), matches!(args.first()?, Value::Date(_) | Value::Timestamp(_))) else {
        return cast(args.first()?, &DataType::Timestamp);
    };
    let mut parsed = Parsed::new();
    if chrono::format::parse(&mut parsed, &arg(args, 0)?, pattern_items(&pattern)?.iter()).is_err() {
        return Some(Value::Null);
    }
    // Setting a field that the text gave fails and leaves it, so these only fill the gaps.
    _ = (parsed.set_month(1), parsed.set_day(1), parsed.set_minute(0));
    let time = parsed.to_naive_time().unwrap_or_default();
    Some(parsed.to_naive_date().map_or(Value::Null, |date| timestamp(date.and_time(time))))
}

/// Java's date pattern, as far as `strftime` has the same fields.
fn pattern_items(pattern: &str) -> Option<Vec<Item<'static>>> {
    let characters: Vec<char> = pattern.replace("'T'", "T").chars().collect();
    let mut items = Vec::new();
    for run in characters.chunk_by(|a, b| a == b) {
        let code = match (run[0], run.len()) {
            ('y', 2) => "%y",
            ('y', _) => "%Y",
            ('M', 1) => "%-m",
            ('M', 2) => "%m",
            ('M', 3) => "%b",
            ('M', _) => "%B",
            ('d', 1) => "%-d",
            ('d', _) => "%d",
            ('E', 1..=3) => "%a",
            ('E', _) => "%A",
            ('H', 1) => "%-H",
            ('H', _) => "%H",
            ('m', _) => "%M",
            ('s', _) => "%S",
            ('S', 3) => "%3f",
            (literal, _) if literal == 'T' || !(literal.is_alphabetic() || literal == '\'') => {
                items.push(Item::OwnedLiteral(run.iter().collect()));
                continue;
            }
            _ => return None,
        };
        items.extend(StrftimeItems::new(code));
    }
    Some(items)
}
