//! An amount of memory with its interval, held against a limit.

use std::fmt;
use std::ops::{Add, Mul};

use crate::types::finding::Verdict;
use crate::types::units::Bytes;

/// What an idle driver or executor keeps in its heap, with the room that its collector needs.
const IDLE_HEAP: Bytes = Bytes(150.0 * Bytes::MIB.0);
/// A fix leaves this much room above the top of the interval.
const HEADROOM: f64 = 1.1;
/// No fix asks for more memory than this for one process.
const MAX_SETTING: Bytes = Bytes(128.0 * Bytes::GIB.0);

/// The bytes that something needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Need {
    pub low: Bytes,
    pub expected: Bytes,
    pub high: Bytes,
}

impl Need {
    pub fn exactly(bytes: Bytes) -> Self {
        Self { low: bytes, expected: bytes, high: bytes }
    }

    pub fn between(low: Bytes, high: Bytes) -> Self {
        Self { low, expected: (low + high) / 2.0, high }
    }

    /// An interval of `factor` either way.
    pub fn around(bytes: Bytes, factor: f64) -> Self {
        Self::exactly(bytes).widened([1.0 / factor, factor])
    }

    /// Multiplies each end of the interval by its factor.
    pub fn widened(self, [low, high]: [f64; 2]) -> Self {
        Self { low: self.low * low, high: self.high * high, ..self }
    }

    /// The verdict against `limit`, or `None` if it fits.
    pub fn against(self, limit: Bytes) -> Option<Verdict> {
        verdict(self.low.0, self.high.0, limit.0)
    }

    /// The value of a setting under which it fits, unless that is absurd.
    pub fn setting(self) -> Option<String> {
        (self.high <= MAX_SETTING).then(|| size_setting(self.high * HEADROOM))
    }
}

/// The verdict on a figure between `low` and `high` that must not exceed `limit`, or `None` if it cannot.
pub fn verdict(low: f64, high: f64, limit: f64) -> Option<Verdict> {
    (high > limit).then_some(if low > limit { Verdict::Fails } else { Verdict::AtRisk })
}

/// The heap of a driver or an executor that holds `data`.
pub fn heap_holding(data: Need) -> Need {
    data + Need::exactly(IDLE_HEAP)
}

/// Rounds `size` up to a value for a setting.
pub fn size_setting(size: Bytes) -> String {
    let unit = match size / Bytes::MIB {
        ..256.0 => 1.0,
        ..1536.0 => 64.0,
        _ => 1024.0,
    };
    let mebibytes = (size / Bytes::MIB / unit).ceil().max(1.0) * unit;
    if mebibytes % 1024.0 == 0.0 { format!("{}g", mebibytes / 1024.0) } else { format!("{mebibytes}m") }
}

impl Add for Need {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { low: self.low + other.low, expected: self.expected + other.expected, high: self.high + other.high }
    }
}

impl Mul<f64> for Need {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self { low: self.low * factor, expected: self.expected * factor, high: self.high * factor }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.expected)?;
        match self {
            Self { low, high, .. } if *high <= *low * 1.15 => Ok(()),
            Self { low: Bytes(0.0), .. } => write!(f, " (a guess)"),
            Self { low, high, .. } => write!(f, " ({low} to {high})"),
        }
    }
}
