//! Arrays, maps and structs.

use super::{Interval, MAX_LENGTH, as_integer, number, time};
use crate::types::{MICROS_PER_DAY, Value};

/// An internal function, under a name that no SQL can spell.
pub const SEQUENCE_LENGTH: &str = "size(sequence)";

pub fn items<'a>(args: &[&'a Value]) -> Option<&'a [Value]> {
    if let Value::Nested(items) = args.first()? { Some(items) } else { None }
}

pub fn gather(args: &[&Value]) -> Option<Value> {
    Some(Value::Nested(args.iter().copied().cloned().collect()))
}

/// An array's item or a struct's field, counted from 0.
pub fn get(args: &[&Value]) -> Option<Value> {
    let (items, index) = (items(args)?, as_integer(args.get(1)?)?);
    Some(usize::try_from(index).ok().and_then(|index| items.get(index)).cloned().unwrap_or(Value::Null))
}

/// An array's item, counted from 1, or from the end if the index is negative.
pub fn element_at(args: &[&Value]) -> Option<Value> {
    let index = as_integer(args.get(1)?)?;
    get(&[args[0], &Value::Int(if index < 0 { index + items(args)?.len() as i64 } else { index - 1 })])
}

pub fn map_value(args: &[&Value]) -> Option<Value> {
    let key = *args.get(1)?;
    let found = items(args)?.iter().find_map(|entry| match entry {
        Value::Nested(entry) if entry.first() == Some(key) => entry.get(1),
        _ => None,
    });
    Some(found.cloned().unwrap_or(Value::Null))
}

pub fn sequence(args: &[&Value]) -> Option<Value> {
    let (first, last, step) = (*args.first()?, *args.get(1)?, step(args)?);
    let values = std::iter::successors(Some(first.clone()), |value| number::add(&[value, &step]));
    let within = |value: &Value| (first.min(last)..=first.max(last)).contains(&value);
    Some(Value::Nested(values.take_while(within).take(MAX_LENGTH).collect()))
}

/// The size of `sequence(args)`, however large.
pub fn sequence_length(args: &[&Value]) -> Option<Value> {
    let (first, last, step) = (*args.first()?, *args.get(1)?, step(args)?);
    let steps = match (Interval::of(&step), first) {
        (Some(Interval { months, micros: 0 }), _) => time::months_between(&[last, first])?.as_number()? / months as f64,
        (Some(interval), _) => {
            let span = time::micros_of(last)? as f64 - time::micros_of(first)? as f64;
            span / (interval.days() * MICROS_PER_DAY as f64).round()
        }
        (None, _) => (last.as_number()? - first.as_number()?) / step.as_number()?,
    };
    // Spark refuses a step that leads away from the end.
    Some(Value::Int(if steps.is_finite() { (steps.abs().floor() + 1.0) as i64 } else { 1 }))
}

/// A sequence's step. By default it is 1, or a day, towards the end.
fn step(args: &[&Value]) -> Option<Value> {
    let direction = if args.first()? <= args.get(1)? { 1 } else { -1 };
    Some(match (args.get(2), args[0]) {
        (Some(step), _) => (*step).clone(),
        (None, Value::Timestamp(_)) => Interval::unit("day")?.times(direction as f64).into(),
        (None, _) => Value::Int(direction),
    })
}
