//! Arithmetic. Overflow and division by zero give null, as outside Spark's ANSI mode.

use super::{as_integer, time};
use crate::types::Value;

pub fn add(args: &[&Value]) -> Option<Value> {
    match args {
        [Value::Date(_) | Value::Timestamp(_) | Value::Nested(_), _] => time::shift(args[0], args[1], 1),
        [_, Value::Date(_) | Value::Timestamp(_)] => time::shift(args[1], args[0], 1),
        _ => either(args, i64::checked_add, |a, b| a + b),
    }
}

pub fn subtract(args: &[&Value]) -> Option<Value> {
    match args {
        [Value::Date(_) | Value::Timestamp(_), Value::Date(_) | Value::Timestamp(_)] => time::between(args[1], args[0]),
        [Value::Date(_) | Value::Timestamp(_) | Value::Nested(_), _] => time::shift(args[0], args[1], -1),
        _ => either(args, i64::checked_sub, |a, b| a - b),
    }
}

pub fn multiply(args: &[&Value]) -> Option<Value> {
    match args {
        [interval @ Value::Nested(_), factor] | [factor, interval @ Value::Nested(_)] => {
            Some(time::Interval::of(interval)?.times(factor.as_number()?).into())
        }
        _ => either(args, i64::checked_mul, |a, b| a * b),
    }
}

/// Keeps integers whole, and takes everything else as floats.
pub fn either(args: &[&Value], whole: fn(i64, i64) -> Option<i64>, float: fn(f64, f64) -> f64) -> Option<Value> {
    match args {
        [Value::Int(a), Value::Int(b)] => Some(whole(*a, *b).map_or(Value::Null, Value::Int)),
        _ => binary(args, float),
    }
}

pub fn unary(args: &[&Value], function: fn(f64) -> f64) -> Option<Value> {
    Some(finite(function(args.first()?.as_number()?)))
}

pub fn binary(args: &[&Value], function: fn(f64, f64) -> f64) -> Option<Value> {
    Some(finite(function(args.first()?.as_number()?, args.get(1)?.as_number()?)))
}

pub fn bits(args: &[&Value], function: fn(i64, i64) -> i64) -> Option<Value> {
    Some(Value::Int(function(as_integer(args.first()?)?, as_integer(args.get(1)?)?)))
}

/// `round`, `floor` and `ceil`, to an optional number of decimal places.
pub fn rounded(args: &[&Value], function: fn(f64) -> f64) -> Option<Value> {
    let places = args.get(1).map_or(Some(0), |places| as_integer(places))?.clamp(-38, 38);
    if places >= 0 && matches!(args.first()?, Value::Int(_)) {
        return Some(args[0].clone());
    }
    let unit = 10f64.powi(places as i32);
    let result = function(args.first()?.as_number()? * unit) / unit;
    Some(if places <= 0 && result.abs() < 1e18 { Value::Int(result.round() as i64) } else { finite(result) })
}

pub fn round_to(number: f64, scale: i32) -> f64 {
    let unit = 10f64.powi(scale);
    // Past this a float has no fraction left to round.
    if (number * unit).abs() < 1e15 { (number * unit).round() / unit } else { number }
}

fn finite(number: f64) -> Value {
    if number.is_finite() { Value::Float(number) } else { Value::Null }
}
