//! Arrays, maps and structs.

use super::{Interval, LONGEST, as_integer, number};
use crate::stats::Value;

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

/// Counted from 1, or from the end.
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
    let (first, last) = (*args.first()?, *args.get(1)?);
    let direction = if first <= last { 1 } else { -1 };
    let step = match (args.get(2), first) {
        (Some(step), _) => (*step).clone(),
        (None, Value::Timestamp(_)) => Interval::unit("day")?.times(direction as f64).into(),
        (None, _) => Value::Int(direction),
    };
    let values = std::iter::successors(Some(first.clone()), |value| number::add(&[value, &step]));
    let within = |value: &Value| (first.min(last)..=first.max(last)).contains(&value);
    Some(Value::Nested(values.take_while(within).take(LONGEST).collect()))
}
