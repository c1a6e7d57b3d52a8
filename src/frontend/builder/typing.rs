//! Spark's types for operators and functions, and the casts that it adds by itself.

use std::sync::Arc;

use crate::logical::eval::{self, Builtin, Returns};
use crate::logical::expr::{Comparison, Expr, Kind};
use crate::types::DataType;

/// The narrowest type that holds values of all these.
pub fn common<'a>(types: impl IntoIterator<Item = &'a DataType>) -> DataType {
    types.into_iter().fold(DataType::Unknown, |so_far, next| wider(&so_far, next))
}

fn wider(a: &DataType, b: &DataType) -> DataType {
    use DataType::{Date, Decimal, Double, Float, String, Timestamp, Unknown};
    match (a, b) {
        (Unknown, other) | (other, Unknown) => other.clone(),
        _ if a == b => a.clone(),
        (Date | Timestamp, Date | Timestamp) => Timestamp,
        (String, other @ (Date | Timestamp)) | (other @ (Date | Timestamp), String) => other.clone(),
        (String, _) | (_, String) => String,
        (Float | Double, _) | (_, Float | Double) => Double,
        _ if a.is_integer() && b.is_integer() => if a.default_width() < b.default_width() { b } else { a }.clone(),
        (Decimal { .. }, _) | (_, Decimal { .. }) => match (digits(a), digits(b)) {
            (Some((whole_a, scale_a)), Some((whole_b, scale_b))) => decimal(whole_a.max(whole_b), scale_a.max(scale_b)),
            _ => a.clone(),
        },
        _ => a.clone(),
    }
}

/// The digits of a type before and after the decimal point.
pub fn digits(data_type: &DataType) -> Option<(u32, u32)> {
    Some(match *data_type {
        DataType::Byte => (3, 0),
        DataType::Short => (5, 0),
        DataType::Int => (10, 0),
        DataType::Long => (20, 0),
        DataType::Decimal { precision, scale } => (precision.saturating_sub(scale).into(), scale.into()),
        _ => return None,
    })
}

/// Past 38 digits Spark reduces the scale, but to no less than six.
pub fn decimal(whole: u32, scale: u32) -> DataType {
    let scale = scale.min(38u32.saturating_sub(whole).max(6));
    DataType::Decimal { precision: (whole + scale).clamp(1, 38) as u8, scale: scale as u8 }
}

/// The type to which `own` is cast before it is compared with `other`, if it is.
fn comparable(own: &DataType, other: &DataType) -> Option<DataType> {
    use DataType::{Boolean, Date, Double, String, Timestamp};
    match (own, other) {
        (String, Date | Timestamp | Boolean) | (Date, Timestamp) => Some(other.clone()),
        (String, _) if other.is_integer() => Some(DataType::Long),
        (String, _) if other.is_numeric() => Some(Double),
        (_, Boolean) if own.is_numeric() => Some(Boolean),
        _ => None,
    }
}

pub fn cast_like(expr: Expr, other: &DataType) -> Expr {
    match comparable(&expr.data_type, other) {
        Some(data_type) => expr.cast(data_type),
        None => expr,
    }
}

pub fn compare(comparison: Comparison, left: Expr, right: Expr) -> Expr {
    let (left_type, right_type) = (left.data_type.clone(), right.data_type.clone());
    Expr::predicate(Kind::Compare(comparison), vec![cast_like(left, &right_type), cast_like(right, &left_type)])
}

/// `branches` holds conditions and results in turn, then the result for all else.
pub fn case(mut branches: Vec<Expr>) -> Expr {
    let last = branches.len().saturating_sub(1);
    let is_result = |index: usize| index % 2 == 1 || index == last;
    let data_type =
        common(branches.iter().enumerate().filter(|(index, _)| is_result(*index)).map(|(_, result)| &result.data_type));
    branches = branches
        .into_iter()
        .enumerate()
        .map(|(index, part)| if is_result(index) { widen(part, &data_type) } else { part })
        .collect();
    Expr::new(Kind::Case, branches, data_type).simplified()
}

/// Numbers of all types compare alike, so only other values need the cast.
fn widen(expr: Expr, to: &DataType) -> Expr {
    let changes =
        matches!(to, DataType::String | DataType::Date | DataType::Timestamp) && expr.data_type != DataType::Unknown;
    if changes { expr.cast(to.clone()) } else { expr }
}

/// A call of a built-in function, or an opaque call of any other.
pub fn call(name: &str, mut args: Vec<Expr>) -> Expr {
    let Some(builtin) = Builtin::named(name) else {
        return Expr::opaque(name, args);
    };
    let types = || args.iter().map(|arg| &arg.data_type);
    let first = types().next().unwrap_or(&DataType::Unknown);
    let data_type = match builtin.returns {
        Returns::Boolean => DataType::Boolean,
        Returns::Int => DataType::Int,
        Returns::Long => DataType::Long,
        Returns::Double => DataType::Double,
        Returns::Text => DataType::String,
        Returns::Binary => DataType::Binary,
        Returns::Date => DataType::Date,
        Returns::Timestamp => DataType::Timestamp,
        Returns::Interval => DataType::Interval,
        Returns::Texts => array_of(DataType::String),
        Returns::First => first.clone(),
        Returns::Common if builtin.name == "concat" && !matches!(first, DataType::Array(_)) => DataType::String,
        Returns::Common => {
            let data_type = common(types());
            args = args.into_iter().map(|arg| widen(arg, &data_type)).collect();
            data_type
        }
        Returns::Arithmetic => {
            args = args
                .into_iter()
                .map(|arg| if arg.data_type == DataType::String { as_operand(arg) } else { arg })
                .collect();
            if let [left, right] = &args[..] { arithmetic(builtin.name, left, right) } else { DataType::Unknown }
        }
        Returns::Array => array_of(first.clone()),
        Returns::Item => match first {
            DataType::Array(item) | DataType::Map(_, item) => DataType::clone(item),
            _ => DataType::Unknown,
        },
        Returns::Unknown => DataType::Unknown,
    };
    Expr::new(Kind::Function(builtin.name), args, data_type).simplified()
}

/// A string in arithmetic is a number, unless it is a date or timestamp: `'2025-01-15' - INTERVAL 1 DAY`.
fn as_operand(text: Expr) -> Expr {
    let spells_moment = text.as_literal().is_some_and(|value| value.to_string().matches('-').count() >= 2);
    text.cast(if spells_moment { DataType::Timestamp } else { DataType::Double })
}

/// Types nest no deeper than a few levels here, however deep the expression that builds them.
pub fn array_of(item: DataType) -> DataType {
    DataType::Array(Arc::new(if is_small(&item) { item } else { DataType::Unknown }))
}

pub fn is_small(data_type: &DataType) -> bool {
    const MAX_PARTS: usize = 2_000;
    let mut pending = vec![data_type];
    for _ in 0..MAX_PARTS {
        match pending.pop() {
            None => return true,
            Some(DataType::Array(item)) => pending.push(item),
            Some(DataType::Map(key, value)) => pending.extend([&**key, &**value]),
            Some(DataType::Struct(fields)) => {
                pending.extend(fields.iter().take(MAX_PARTS).map(|field| &field.data_type))
            }
            Some(_) => {}
        }
    }
    false
}

fn arithmetic(operator: &str, left: &Expr, right: &Expr) -> DataType {
    use DataType::{Date, Decimal, Interval, Timestamp};
    // An integer literal has only as many digits as it is written with.
    let digits_of = |expr: &Expr| match expr.as_literal() {
        Some(constant) if expr.data_type.is_integer() => Some((constant.to_string().len() as u32, 0)),
        _ => digits(&expr.data_type),
    };
    let has_time = |expr: &Expr| expr.as_literal().and_then(eval::Interval::of).is_some_and(|by| !by.is_whole_days());
    match (&left.data_type, &right.data_type) {
        (Date | Timestamp, Date | Timestamp) => Interval,
        (Date, _) | (_, Date) if has_time(left) || has_time(right) => Timestamp,
        (Date, _) | (_, Date) => Date,
        (Timestamp, _) | (_, Timestamp) => Timestamp,
        (Interval, _) | (_, Interval) => Interval,
        (Decimal { .. }, _) | (_, Decimal { .. }) => match (operator, digits_of(left), digits_of(right)) {
            ("*", Some((whole_a, a)), Some((whole_b, b))) => decimal(whole_a + whole_b + 1, a + b),
            ("/", Some((whole_a, a)), Some((whole_b, b))) => decimal(whole_a + b, (a + whole_b + b + 1).max(6)),
            (_, Some((whole_a, a)), Some((whole_b, b))) => decimal(whole_a.max(whole_b) + 1, a.max(b)),
            _ => DataType::Double,
        },
        _ if operator == "/" => DataType::Double,
        (a, b) => wider(a, b),
    }
}
