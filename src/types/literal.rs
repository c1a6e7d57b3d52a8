//! Values as text, in the ISO forms that Spark's casts read and write.

use std::fmt;

use chrono::{DateTime, NaiveDate, NaiveTime, Utc};

use super::value::MICROS_PER_DAY;
use super::{DataType, Value};

const MICROS_PER_SECOND: i64 = 1_000_000;

impl Value {
    /// The value of that type which `text` spells. Nested values and intervals have no spelling.
    pub fn parse(text: &str, data_type: &DataType) -> Option<Self> {
        let trimmed = text.trim();
        match data_type {
            DataType::String | DataType::Binary | DataType::Unknown => Some(Self::Text(text.into())),
            DataType::Boolean => match trimmed.to_ascii_lowercase().as_str() {
                "true" | "t" | "yes" | "y" | "1" => Some(Self::Bool(true)),
                "false" | "f" | "no" | "n" | "0" => Some(Self::Bool(false)),
                _ => None,
            },
            DataType::Byte | DataType::Short | DataType::Int | DataType::Long => integer(trimmed).map(Self::Int),
            DataType::Decimal { scale: 0, .. } => {
                integer(trimmed).map(Self::Int).or_else(|| trimmed.parse().ok().map(Self::Float))
            }
            DataType::Float | DataType::Double | DataType::Decimal { .. } => trimmed.parse().ok().map(Self::Float),
            DataType::Date => {
                let (days, time) = iso_date(trimmed)?;
                time_of_day(time).map(|_| Self::Date(days))
            }
            DataType::Timestamp => {
                let (days, time) = iso_date(trimmed)?;
                let micros = i64::from(days).checked_mul(MICROS_PER_DAY)?.checked_add(time_of_day(time)?)?;
                DateTime::from_timestamp_micros(micros).map(|_| Self::Timestamp(micros))
            }
            DataType::Interval | DataType::Array(_) | DataType::Map(..) | DataType::Struct(_) => None,
        }
    }
}

/// Also `1e9` and `7.0`, which is how JSON writers spell some integers.
fn integer(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| whole(text.parse().ok()?))
}

/// The integer that equals `number`, if there is one.
pub fn whole(number: f64) -> Option<i64> {
    let integer = number as i64;
    (integer as f64 == number && integer != i64::MAX).then_some(integer)
}

/// Days since 1970.
pub fn days(year: i32, month: u32, day: u32) -> Option<i32> {
    NaiveDate::from_ymd_opt(year, month, day).map(|date| date.to_epoch_days())
}

/// The number that the first `fewest..=most` characters spell, and the rest of the text.
pub fn digits(text: &str, fewest: usize, most: usize) -> Option<(u32, &str)> {
    let length = text.bytes().take_while(u8::is_ascii_digit).count();
    if !(fewest..=most).contains(&length) {
        return None;
    }
    Some((text[..length].parse().ok()?, &text[length..]))
}

/// The day of `2025-01-15`, `2025-1-5`, `2025-01` or `2025`, and the rest of the text.
fn iso_date(text: &str) -> Option<(i32, &str)> {
    let (year, mut rest) = match text.split_at_checked(1)? {
        ("-", rest) => digits(rest, 4, 6).map(|(year, rest)| (-(year as i32), rest))?,
        ("+", rest) => digits(rest, 4, 6).map(|(year, rest)| (year as i32, rest))?,
        _ => digits(text, 4, 4).map(|(year, rest)| (year as i32, rest))?,
    };
    let mut month_and_day = [1, 1];
    for part in &mut month_and_day {
        if !rest.is_empty() {
            (*part, rest) = digits(rest.strip_prefix('-')?, 1, 2)?;
        }
    }
    Some((days(year, month_and_day[0], month_and_day[1])?, rest))
}

/// Microseconds from midnight UTC, of what follows a date: nothing, `T10:30`, ` 10:30:00.25+01:00` or ` 9:05 PM`.
pub fn time_of_day(text: &str) -> Option<i64> {
    if text.is_empty() {
        return Some(0);
    }
    let (mut hour, rest) = digits(text.strip_prefix(['T', 't', ' ', ','])?.trim_start(), 1, 2)?;
    let (minute, mut rest) = digits(rest.strip_prefix(':')?, 1, 2)?;
    let (mut second, mut micros) = (0, 0);
    if let Some(seconds) = rest.strip_prefix(':') {
        (second, rest) = digits(seconds, 1, 2)?;
        if let Some(fraction) = rest.strip_prefix(['.', ',']) {
            let (number, after) = digits(fraction, 1, 9)?;
            micros = i64::from(number) * MICROS_PER_SECOND / 10i64.pow((fraction.len() - after.len()) as u32);
            rest = after;
        }
    }
    rest = rest.trim_start();
    for (mark, afternoon) in [("am", 0), ("pm", 12)] {
        if rest.get(..2).is_some_and(|start| start.eq_ignore_ascii_case(mark)) && hour <= 12 {
            (hour, rest) = (hour % 12 + afternoon, rest[2..].trim_start());
        }
    }
    let since_midnight = NaiveTime::from_hms_opt(hour, minute, second)? - NaiveTime::MIN;
    Some((since_midnight.num_seconds() - zone_seconds(rest)?) * MICROS_PER_SECOND + micros)
}

fn zone_seconds(zone: &str) -> Option<i64> {
    let offset = ["Z", "z", "UTC", "GMT"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone);
    let Some(unsigned) = offset.strip_prefix(['+', '-']) else { return offset.is_empty().then_some(0) };
    let (hours, minutes) = match digits(unsigned, 1, 4)? {
        (both, "") if unsigned.len() == 4 => (both / 100, both % 100),
        (hours, "") => (hours, 0),
        (hours, rest) => (hours, digits(rest.strip_prefix(':')?, 2, 2).filter(|(_, rest)| rest.is_empty())?.0),
    };
    let seconds = i64::from(hours * 3600 + minutes * 60);
    (hours <= 18 && minutes < 60).then_some(if offset.starts_with('-') { -seconds } else { seconds })
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Int(number) => write!(f, "{number}"),
            Self::Float(f64::INFINITY) => f.write_str("Infinity"),
            Self::Float(f64::NEG_INFINITY) => f.write_str("-Infinity"),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Text(text) => f.write_str(text),
            // Past the year 262,000 the calendar ends, and the nearest day that it has stands in.
            Self::Date(days) => {
                let nearest = if *days < 0 { NaiveDate::MIN } else { NaiveDate::MAX };
                write!(f, "{}", NaiveDate::from_epoch_days(*days).unwrap_or(nearest))
            }
            Self::Timestamp(micros) => {
                let nearest = if *micros < 0 { DateTime::<Utc>::MIN_UTC } else { DateTime::<Utc>::MAX_UTC };
                write!(f, "{}", DateTime::from_timestamp_micros(*micros).unwrap_or(nearest).naive_utc())
            }
            Self::Nested(items) => {
                let items: Vec<String> = items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
        }
    }
}
