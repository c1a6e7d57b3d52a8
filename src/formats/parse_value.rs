//! Numbers and dates as people and spreadsheets write them.

use super::{DateOrder, DecimalMark};
use crate::types::{MICROS_PER_DAY, days, digits, time_of_day};

#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    Integer(i64),
    /// Digits alone, but too many for 64 bits.
    Huge(f64),
    Fraction(f64),
}

impl Number {
    /// `-12`, `1,234.5`, `1e-3`, `(12)`, `12-`, `$5` or `inf`. A leading zero, as in `08123`, marks a code, not a number.
    pub fn parse(text: &str, mark: DecimalMark) -> Option<Self> {
        let text = without_currency(text);
        let negative = text.strip_prefix(['-', '−']).or_else(|| text.strip_suffix('-'));
        let negative = negative.or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
        let unsigned = without_currency(negative.or_else(|| text.strip_prefix('+')).unwrap_or(text));
        let sign = if negative.is_some() { -1 } else { 1 };
        match unsigned.as_bytes() {
            [b'0', b'0'..=b'9', ..] => None,
            [b'0'..=b'9' | b'.' | b',', ..] => Self::from_digits(unsigned, sign, mark),
            _ => ["inf", "infinity"]
                .iter()
                .any(|word| unsigned.eq_ignore_ascii_case(word))
                .then_some(Self::Fraction(sign as f64 * f64::INFINITY)),
        }
    }

    fn from_digits(text: &str, sign: i8, mark: DecimalMark) -> Option<Self> {
        if let Ok(magnitude) = text.parse::<u64>() {
            let huge = Self::Huge(f64::from(sign) * magnitude as f64);
            return Some(i64::try_from(i128::from(sign) * i128::from(magnitude)).map_or(huge, Self::Integer));
        }
        let (point, separator) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
        let (whole, tail) = text.split_at(text.find([point, 'e', 'E']).unwrap_or(text.len()));
        if whole.bytes().all(|byte| byte.is_ascii_digit()) {
            let magnitude: f64 = match mark {
                DecimalMark::Point => text.parse().ok()?,
                DecimalMark::Comma if tail.contains('.') => return None,
                DecimalMark::Comma => text.replace(',', ".").parse().ok()?,
            };
            let kind = if tail.is_empty() { Self::Huge } else { Self::Fraction };
            // A hexadecimal id such as `12e4567` overflows.
            return magnitude.is_finite().then(|| kind(f64::from(sign) * magnitude));
        }
        // Plain spaces also group telephone numbers, so they count only before a fraction.
        let is_separator =
            |c: char| c == separator || matches!(c, '\u{a0}' | '\u{202f}' | '\'' | '’') || c == ' ' && !tail.is_empty();
        let is_group = |(index, group): (usize, &str)| {
            let is_sized =
                if index == 0 { (1..=3).contains(&group.len()) && !group.starts_with('0') } else { group.len() == 3 };
            is_sized && group.bytes().all(|byte| byte.is_ascii_digit())
        };
        let is_grouped = whole.split(is_separator).enumerate().all(is_group);
        is_grouped.then(|| Self::from_digits(&(whole.replace(is_separator, "") + tail), sign, mark))?
    }

    pub fn as_integer(self) -> Option<i64> {
        if let Self::Integer(integer) = self { Some(integer) } else { None }
    }

    pub fn as_float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Huge(float) | Self::Fraction(float) => float,
        }
    }
}

fn without_currency(text: &str) -> &str {
    const SIGNS: [char; 4] = ['$', '€', '£', '¥'];
    text.strip_prefix(SIGNS).or_else(|| text.strip_suffix(SIGNS)).map_or(text, str::trim)
}

/// A date, perhaps with a time of day.
#[derive(Clone, Copy, PartialEq)]
pub struct DateTime {
    pub days: i32,
    /// From that day's midnight in UTC.
    pub time: Option<i64>,
}

impl DateTime {
    /// `2024-01-15`, `2024/01/15`, `15.01.2024`, `15 Jan 2024`, `Jan 15, 2024`, and `01/02/24` in the given order.
    pub fn parse(text: &str, order: DateOrder) -> Option<Self> {
        Self::parse_iso(text).or_else(|| {
            let (date, rest) = numeric_date(text, order).or_else(|| named_date(text))?;
            Self::new(date, rest)
        })
    }

    pub fn parse_iso(text: &str) -> Option<Self> {
        let (year, rest) = digits(text, 4, 4)?;
        let (month, rest) = digits(rest.strip_prefix('-')?, 2, 2)?;
        let (day, rest) = digits(rest.strip_prefix('-')?, 2, 2)?;
        Self::new([year, month, day], rest)
    }

    fn new([year, month, day]: [u32; 3], time: &str) -> Option<Self> {
        let time = if time.is_empty() { None } else { Some(time_of_day(time)?) };
        Some(Self { days: days(year as i32, month, day)?, time })
    }

    pub fn micros(self) -> i64 {
        i64::from(self.days) * MICROS_PER_DAY + self.time.unwrap_or(0)
    }
}

/// The year, month and day, and the rest of the text.
type Date<'a> = ([u32; 3], &'a str);

fn numeric_date(text: &str, order: DateOrder) -> Option<Date<'_>> {
    let (first, rest) = digits(text, 1, 4)?;
    let separator = rest.chars().next().filter(|c| ['/', '.', '-'].contains(c))?;
    let (second, last) = digits(&rest[1..], 1, 2)?;
    let last = last.strip_prefix(separator)?;
    match text.len() - rest.len() {
        4 => digits(last, 1, 2).map(|(day, rest)| ([first, second, day], rest)),
        // `1.2.24` and `1-2-24` are more often a version or a code.
        1 | 2
            if separator == '/' || digits(last, 4, 4).is_some() || separator == '.' && text.len() - last.len() == 6 =>
        {
            let (year, rest) = year(last)?;
            match order {
                DateOrder::Dmy => Some(([year, second, first], rest)),
                DateOrder::Mdy => (separator != '.').then_some(([year, first, second], rest)),
            }
        }
        _ => None,
    }
}

fn named_date(text: &str) -> Option<Date<'_>> {
    const GAP: [char; 5] = [' ', '-', '.', ',', '/'];
    let (day, month, rest) = match digits(text, 1, 2) {
        Some((day, rest)) => month(rest.trim_start_matches(GAP)).map(|(month, rest)| (day, month, rest))?,
        None => {
            let (month, rest) = month(text)?;
            digits(rest.trim_start_matches(GAP), 1, 2).map(|(day, rest)| (day, month, rest))?
        }
    };
    let (year, rest) = year(rest.trim_start_matches(GAP))?;
    Some(([year, month, day], rest))
}

/// Two digits mean 1969 to 2068, as in POSIX.
fn year(text: &str) -> Option<(u32, &str)> {
    digits(text, 4, 4)
        .or_else(|| digits(text, 2, 2).map(|(year, rest)| (year + if year < 69 { 2000 } else { 1900 }, rest)))
}

fn month(text: &str) -> Option<(u32, &str)> {
    let (word, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
    let name = if word.eq_ignore_ascii_case("sept") { "sep" } else { word };
    Some((name.parse::<chrono::Month>().ok()?.number_from_month(), rest))
}

pub fn boolean(text: &str) -> Option<bool> {
    [("true", true), ("false", false)].iter().find(|(word, _)| text.eq_ignore_ascii_case(word)).map(|&(_, value)| value)
}
