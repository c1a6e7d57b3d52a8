//! Quantities with their units: `Bytes / BytesPerSecond` gives `Seconds`, and `Bytes + Seconds` does not compile.
//!
//! All are floating point, because estimates are fractional and products of sizes overflow 64 bits. Reading one from
//! a request refuses what is negative, not finite or absurd, so the core never checks again.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Sub};

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The largest figure in a request or an answer: what fits a signed 64-bit integer in every client.
pub const MAX_QUANTITY: f64 = 9e18;

macro_rules! quantity {
    ($name:ident, is_size: $is_size:literal, $description:literal) => {
        #[doc = $description]
        #[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
        pub struct $name(pub f64);

        #[allow(dead_code, reason = "every quantity offers the same operations")]
        impl $name {
            pub const ZERO: Self = Self(0.0);

            pub fn min(self, other: Self) -> Self {
                Self(self.0.min(other.0))
            }

            pub fn max(self, other: Self) -> Self {
                Self(self.0.max(other.0))
            }

            /// The nearest integer that an answer can hold.
            pub fn whole(self) -> u64 {
                self.0.round().min(MAX_QUANTITY) as u64
            }
        }

        impl Add for $name {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self(self.0 + other.0)
            }
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                self.0 += other.0;
            }
        }

        impl Sub for $name {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                Self(self.0 - other.0)
            }
        }

        impl Mul<f64> for $name {
            type Output = Self;
            fn mul(self, factor: f64) -> Self {
                Self(self.0 * factor)
            }
        }

        impl Div<f64> for $name {
            type Output = Self;
            fn div(self, divisor: f64) -> Self {
                Self(self.0 / divisor)
            }
        }

        impl Div for $name {
            type Output = f64;
            fn div(self, other: Self) -> f64 {
                self.0 / other.0
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
                parts.fold(Self::ZERO, Add::add)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Amount { is_size: $is_size }).map(Self)
            }
        }
    };
}

quantity!(Bytes, is_size: true, "A size. A request may also spell it `\"10g\"` or `\"512 MiB\"`.");
quantity!(BytesPerSecond, is_size: true, "A throughput.");
quantity!(Rows, is_size: false, "A number of rows.");
quantity!(Seconds, is_size: false, "A duration.");

impl Bytes {
    pub const KIB: Self = Self(1024.0);
    pub const MIB: Self = Self(1024.0 * 1024.0);
    pub const GIB: Self = Self(1024.0 * 1024.0 * 1024.0);

    /// Reads a size as Spark does: every suffix is a power of 1024, and a bare number counts `bare_unit`s.
    pub fn parse(text: &str, bare_unit: Self) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let unit = match &text[number.len()..] {
            "" => bare_unit.0,
            "b" => 1.0,
            suffix => {
                let prefix = suffix.strip_suffix("ib").or(suffix.strip_suffix('b')).unwrap_or(suffix);
                let power = ["k", "m", "g", "t", "p"].iter().position(|known| *known == prefix)?;
                1024f64.powi(power as i32 + 1)
            }
        };
        let bytes = number.trim_end().parse::<f64>().ok()? * unit;
        (0.0..=MAX_QUANTITY).contains(&bytes).then_some(Self(bytes))
    }
}

impl Div<BytesPerSecond> for Bytes {
    type Output = Seconds;
    fn div(self, throughput: BytesPerSecond) -> Seconds {
        Seconds(self.0 / throughput.0)
    }
}

/// Rows of a width.
impl Mul<Bytes> for Rows {
    type Output = Bytes;
    fn mul(self, width: Bytes) -> Bytes {
        width * self.0
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.whole())
    }
}

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.whole())
    }
}

impl Serialize for BytesPerSecond {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0)
    }
}

impl Serialize for Seconds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0.min(MAX_QUANTITY))
    }
}

struct Amount {
    is_size: bool,
}

impl Visitor<'_> for Amount {
    type Value = f64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a number from 0 to {MAX_QUANTITY:e}")?;
        if self.is_size { f.write_str(", or a size such as \"512m\" or \"10 GiB\"") } else { Ok(()) }
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<f64, E> {
        if (0.0..=MAX_QUANTITY).contains(&number) {
            Ok(number.abs())
        } else {
            Err(E::invalid_value(de::Unexpected::Other(&format!("`{number:?}`")), &self))
        }
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<f64, E> {
        let number = number.try_into().map_err(|_| E::invalid_value(de::Unexpected::Signed(number), &self))?;
        self.visit_u64(number)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<f64, E> {
        if number <= MAX_QUANTITY as u64 {
            Ok(number as f64)
        } else {
            Err(E::invalid_value(de::Unexpected::Unsigned(number), &self))
        }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<f64, E> {
        let size = Bytes::parse(text, Bytes(1.0)).filter(|_| self.is_size);
        size.map(|size| size.0).ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        let bytes = self.whole();
        match bytes.max(1).ilog(1024) {
            0 => write!(f, "{bytes} B"),
            power => write!(f, "{:.1} {}", bytes as f64 / 1024f64.powi(power as i32), units[power as usize]),
        }
    }
}

impl fmt::Display for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = self.whole().to_string();
        for (index, digit) in digits.chars().enumerate() {
            let separator = if index > 0 && (digits.len() - index).is_multiple_of(3) { "," } else { "" };
            write!(f, "{separator}{digit}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            seconds @ ..10.0 => write!(f, "{seconds:.2} s"),
            seconds @ ..120.0 => write!(f, "{seconds:.1} s"),
            seconds @ ..7200.0 => write!(f, "{:.1} min", seconds / 60.0),
            seconds => write!(f, "{:.1} h", seconds.min(MAX_QUANTITY) / 3600.0),
        }
    }
}

/// A predicted time with its 80% interval.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeRange {
    pub low: Seconds,
    pub expected: Seconds,
    pub high: Seconds,
}

impl TimeRange {
    /// From `expected / factor` to `expected * factor`: errors of time are relative.
    pub fn around(expected: Seconds, factor: f64) -> Self {
        Self { low: expected / factor, expected, high: expected * factor }
    }
}

impl std::ops::Add for TimeRange {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { low: self.low + other.low, expected: self.expected + other.expected, high: self.high + other.high }
    }
}
