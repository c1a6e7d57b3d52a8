//! The one hash behind every sample and sketch: Spark's `xxhash64`, so that a Spark job can make the same ones.
//!
//! Stored summaries depend on it, so it never changes.

use xxhash_rust::xxh64::xxh64;

use crate::types::MICROS_PER_DAY;
use crate::types::Value;
use crate::types::whole;

const SPARK_SEED: u64 = 42;

/// `xxhash64(CAST(number AS BIGINT))`
#[inline]
pub(super) fn of_integer(number: i64) -> u64 {
    chained(SPARK_SEED, number)
}

/// The hash of one more argument: `xxhash64(a, b)` is `chained(of_integer(a), b)`.
///
/// XXH64 of eight bytes, written out: through the library's general loop it took a fifth of a whole scan.
#[inline]
pub(super) fn chained(hash: u64, number: i64) -> u64 {
    const PRIMES: [u64; 5] =
        [0x9e3779b185ebca87, 0xc2b2ae3d27d4eb4f, 0x165667b19e3779f9, 0x85ebca77c2b2ae63, 0x27d4eb2f165667c5];
    let lane = (number as u64).wrapping_mul(PRIMES[1]).rotate_left(31).wrapping_mul(PRIMES[0]);
    let mut hash = hash.wrapping_add(PRIMES[4]).wrapping_add(8) ^ lane;
    hash = hash.rotate_left(27).wrapping_mul(PRIMES[0]).wrapping_add(PRIMES[3]);
    hash = (hash ^ hash >> 33).wrapping_mul(PRIMES[1]);
    hash = (hash ^ hash >> 29).wrapping_mul(PRIMES[2]);
    hash ^ hash >> 32
}

/// A whole number hashes as the integer that it equals, any other as `xxhash64(CAST(number AS DOUBLE))`.
#[inline]
pub(super) fn of_float(number: f64) -> u64 {
    const JAVA_NAN: i64 = 0x7ff8 << 48;
    of_integer(whole(number).unwrap_or(if number.is_nan() { JAVA_NAN } else { number.to_bits() as i64 }))
}

/// `xxhash64(CAST(day AS TIMESTAMP))` in UTC, so that a day meets its midnight.
#[inline]
pub(super) fn of_date(days: i32) -> u64 {
    of_integer(i64::from(days).wrapping_mul(MICROS_PER_DAY))
}

pub(super) fn of_bytes(bytes: &[u8]) -> u64 {
    xxh64(bytes, SPARK_SEED)
}

pub(super) fn of_value(value: &Value) -> u64 {
    match value {
        Value::Null => SPARK_SEED,
        Value::Bool(truth) => of_integer(i64::from(*truth)),
        Value::Int(number) | Value::Timestamp(number) => of_integer(*number),
        Value::Float(number) => of_float(*number),
        Value::Text(text) => of_bytes(text.as_bytes()),
        Value::Date(days) => of_date(*days),
        Value::Nested(items) => items.iter().fold(0, |hash, item| chained(hash, of_value(item) as i64)),
    }
}

/// `shiftrightunsigned(hash, 11) / pow(2, 53)`: uniform in [0, 1).
#[inline]
pub(super) fn fraction(hash: u64) -> f64 {
    (hash >> 11) as f64 / (1u64 << 53) as f64
}

impl Value {
    /// Where this key falls in [0, 1). Equal keys fall alike, whatever their width, table or upload.
    pub fn key_fraction(&self) -> f64 {
        fraction(of_value(self))
    }
}
