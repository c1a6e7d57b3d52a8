//! A predicate on one column, as the set of values that it lets through.

use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use chrono::NaiveDate;

use crate::logical::eval::{cast, days_of};
use crate::logical::expr::{Comparison, Expr, Kind};
use crate::logical::plan::ColumnId;
use crate::stats::ValueCount;
use crate::types::{DataType, Value};

#[derive(Clone, Debug)]
pub enum Constraint {
    Null,
    /// The allowed values, sorted and distinct.
    OneOf(Arc<[Value]>),
    /// The excluded values, sorted, distinct and without null.
    NoneOf(Arc<[Value]>),
    Range(Bound<Value>, Bound<Value>),
}

impl Constraint {
    const NOT_NULL: Self = Self::Range(Bound::Unbounded, Bound::Unbounded);

    /// The constraint that a predicate on a single column expresses, if any.
    pub fn of(predicate: &Expr) -> Option<Self> {
        let is_plain = |operand: &Expr| operand.as_column().is_some();
        match (&predicate.kind, &predicate.args[..]) {
            (Kind::Column(_), _) => Some(Self::OneOf([Value::Bool(true)].into())),
            (Kind::IsNull, [operand]) if is_plain(operand) => Some(Self::Null),
            (Kind::Not, [inner]) => match Self::of(inner)? {
                Self::Null => Some(Self::NOT_NULL),
                // `NOT IN` with a null in its list is never true.
                Self::OneOf(values) if values.first().is_some_and(Value::is_null) => Some(Self::OneOf([].into())),
                Self::OneOf(values) if inner.kind != Kind::Compare(Comparison::NullSafeEqual) => {
                    Some(Self::NoneOf(values))
                }
                _ => None,
            },
            (Kind::In(values), [operand]) if is_plain(operand) => Some(Self::OneOf(Arc::clone(values))),
            (Kind::In(values), [operand]) => {
                let point =
                    |value| preimage(operand, value).filter(|(first, last)| first == last).map(|(first, _)| first);
                Some(Self::OneOf(values.iter().map(point).collect::<Option<_>>()?))
            }
            (Kind::Compare(comparison), [operand, constant]) => match constant.as_literal()? {
                Value::Null if *comparison == Comparison::NullSafeEqual => is_plain(operand).then_some(Self::Null),
                Value::Null => Some(Self::OneOf([].into())),
                value => Self::compared(*comparison, preimage(operand, value)?),
            },
            (Kind::Like(pattern), [operand]) if is_plain(operand) && operand.data_type == DataType::String => {
                let literal = pattern.trim_end_matches('%');
                let is_prefix = literal.len() < pattern.len();
                let point = || Self::OneOf([Value::Text(literal.into())].into());
                (!literal.contains(['%', '_', '\\'])).then(|| if is_prefix { Self::prefixed(literal) } else { point() })
            }
            (Kind::And, parts) => parts.iter().try_fold(Self::NOT_NULL, |so_far, part| so_far.and(Self::of(part)?)),
            _ => None,
        }
    }

    /// `first` to `last` are the column's values for which the operand equals the constant.
    fn compared(comparison: Comparison, (first, last): (Value, Value)) -> Option<Self> {
        use Bound::{Excluded, Included, Unbounded};
        Some(match comparison {
            Comparison::Equal | Comparison::NullSafeEqual if first == last => Self::OneOf([first].into()),
            Comparison::Equal | Comparison::NullSafeEqual => Self::Range(Included(first), Included(last)),
            Comparison::NotEqual => (first == last).then(|| Self::NoneOf([first].into()))?,
            Comparison::Less => Self::Range(Unbounded, Excluded(first)),
            Comparison::LessOrEqual => Self::Range(Unbounded, Included(last)),
            Comparison::Greater => Self::Range(Excluded(last), Unbounded),
            Comparison::GreaterOrEqual => Self::Range(Included(first), Unbounded),
        })
    }

    fn prefixed(prefix: &str) -> Self {
        let past = Value::Text(format!("{prefix}{}", char::MAX).into());
        Self::Range(Bound::Included(Value::Text(prefix.into())), Bound::Excluded(past))
    }

    /// The least and greatest value of `column` for which a predicate on any columns can hold, within `range`.
    pub fn hull(predicate: &Expr, column: ColumnId, range: [&Value; 2]) -> [Value; 2] {
        let whole = || range.map(Value::clone);
        let parts = predicate.args.iter().map(|part| Self::hull(part, column, range));
        let end = |bound: Bound<Value>, default: &Value| match bound {
            Bound::Included(value) | Bound::Excluded(value) => value,
            Bound::Unbounded => default.clone(),
        };
        match predicate.kind {
            Kind::And => parts.reduce(|[a, b], [c, d]| [a.max(c), b.min(d)]).unwrap_or_else(whole),
            Kind::Or => parts.reduce(|[a, b], [c, d]| [a.min(c), b.max(d)]).unwrap_or_else(whole),
            _ if predicate.only_column() != Some(column) => whole(),
            _ => match Self::of(predicate) {
                Some(Self::OneOf(ref values)) if let (Some(min), Some(max)) = (values.first(), values.last()) => {
                    [min.clone(), max.clone()]
                }
                Some(Self::Range(low, high)) => [end(low, range[0]), end(high, range[1])],
                _ => whole(),
            },
        }
    }

    /// The intersection of two constraints, if it can be expressed as one.
    pub fn and(self, other: Self) -> Option<Self> {
        // An excluded bound is the tighter of two at one value.
        let tighter = |a: Bound<Value>, b: Bound<Value>, is_tighter: fn(&Value, &Value) -> bool| match (&a, &b) {
            (Bound::Unbounded, _) => b,
            (Bound::Included(x) | Bound::Excluded(x), Bound::Included(y) | Bound::Excluded(y))
                if is_tighter(y, x) || (x == y && matches!(b, Bound::Excluded(_))) =>
            {
                b
            }
            _ => a,
        };
        match (self, other) {
            (Self::Range(low, high), Self::Range(from, to)) => {
                Some(Self::Range(tighter(low, from, Value::gt), tighter(high, to, Value::lt)))
            }
            (Self::OneOf(values), other) | (other, Self::OneOf(values)) => {
                Some(Self::OneOf(values.iter().filter(|value| other.allows(value)).cloned().collect()))
            }
            (Self::Range(Bound::Unbounded, Bound::Unbounded), other @ Self::NoneOf(_)) => Some(other),
            _ => None,
        }
    }

    /// The indexes of the items of a sorted list whose values lie in a range.
    pub fn span<T>(items: &[T], value: fn(&T) -> &Value, low: &Bound<Value>, high: &Bound<Value>) -> Range<usize> {
        let is_before = |item: &T| value(item).is_null() || !(low.as_ref(), Bound::Unbounded).contains(value(item));
        let start = items.partition_point(is_before);
        start..start + items[start..].partition_point(|item| (Bound::Unbounded, high.as_ref()).contains(value(item)))
    }

    /// The entries of a sorted list of counts whose values meet the constraint.
    pub fn among<'a>(&'a self, counts: &'a [ValueCount]) -> impl Iterator<Item = &'a ValueCount> {
        let span = if let Self::Range(low, high) = self {
            Some(Self::span(counts, |count| &count.value, low, high))
        } else {
            None
        };
        let is_settled = span.is_some();
        counts[span.unwrap_or(0..counts.len())].iter().filter(move |count| is_settled || self.allows(&count.value))
    }

    pub fn allows(&self, value: &Value) -> bool {
        match self {
            Self::Null => value.is_null(),
            _ if value.is_null() => false,
            Self::OneOf(values) => values.binary_search(value).is_ok(),
            Self::NoneOf(values) => values.binary_search(value).is_err(),
            Self::Range(low, high) => (low.as_ref(), high.as_ref()).contains(value),
        }
    }
}

/// The first and last value of the column beneath `operand` that give `value`, for the wrappers that keep its order.
fn preimage(operand: &Expr, value: &Value) -> Option<(Value, Value)> {
    let column = match &operand.args[..] {
        [] => return operand.as_column().map(|_| (value.clone(), value.clone())),
        [column] if column.as_column().is_some() => column,
        _ => return None,
    };
    let days = |first: i32, next: i32| match (&column.data_type, cast(&Value::Date(next), &DataType::Timestamp)?) {
        (DataType::Date, _) => Some((Value::Date(first), Value::Date(next - 1))),
        (DataType::Timestamp, Value::Timestamp(end)) => {
            Some((cast(&Value::Date(first), &DataType::Timestamp)?, Value::Timestamp(end - 1)))
        }
        _ => None,
    };
    match (&operand.kind, value) {
        (Kind::Function("year"), &Value::Int(year @ 0..=9999)) => {
            let start = |year: i64| Some(NaiveDate::from_yo_opt(year as i32, 1)?.to_epoch_days());
            days(start(year)?, start(year + 1)?)
        }
        (Kind::Cast, Value::Date(_)) if column.data_type == DataType::Timestamp => {
            days(days_of(value)?, days_of(value)?.checked_add(1)?)
        }
        // Dates as text are taken to be in ISO form, which sorts as dates do. Numbers as text do not.
        (Kind::Cast, _) if column.data_type != DataType::String || matches!(value, Value::Date(_)) => {
            let own = cast(value, &column.data_type)?;
            let keeps_order =
                !matches!(value, Value::Text(_)) && (column.data_type.is_integer() || !column.data_type.is_numeric());
            (keeps_order && cast(&own, &operand.data_type)? == *value).then(|| (own.clone(), own))
        }
        _ => None,
    }
}
