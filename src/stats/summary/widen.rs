//! How the types of one column in two files combine.

use crate::types::MAX_DECIMAL_DIGITS;
use crate::types::MICROS_PER_DAY;
use crate::types::{DataType, Field, Value};

/// The narrowest type that holds the values of both, if they are of one kind.
pub fn wider(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Unknown, known) | (known, Unknown) => known.clone(),
        _ if a.is_integer() && b.is_integer() => if a.default_width() > b.default_width() { a } else { b }.clone(),
        _ if a.is_numeric() && b.is_numeric() => wider_decimal(a, b).unwrap_or(Double),
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        (Array(a), Array(b)) => Array(wider_item(a, b)?.into()),
        (Map(a_key, a), Map(b_key, b)) => Map(wider(a_key, b_key)?.into(), wider_item(a, b)?.into()),
        (Struct(a), Struct(b)) => {
            let mut fields = a.to_vec();
            for field in b.iter() {
                match fields.iter_mut().find(|known| known.is_called(&field.name)) {
                    Some(known) => known.data_type = wider_item(&known.data_type, &field.data_type)?,
                    None => fields.push(field.clone()),
                }
            }
            Struct(fields.into())
        }
        _ => return None,
    })
}

/// Inside a nested value, JSON's dates are read as text, so there they merge with text.
fn wider_item(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{Date, String, Timestamp};
    if let (Date | Timestamp, String) | (String, Date | Timestamp) = (a, b) { Some(String) } else { wider(a, b) }
}

fn wider_decimal(a: &DataType, b: &DataType) -> Option<DataType> {
    let digits_around_point = |data_type: &DataType| match *data_type {
        DataType::Byte => Some((3, 0)),
        DataType::Short => Some((5, 0)),
        DataType::Int => Some((10, 0)),
        DataType::Long => Some((20, 0)),
        DataType::Decimal { precision, scale } => Some((precision - scale, scale)),
        _ => None,
    };
    let (a, b) = (digits_around_point(a)?, digits_around_point(b)?);
    let (whole, scale) = (a.0.max(b.0), a.1.max(b.1));
    (whole + scale <= MAX_DECIMAL_DIGITS).then_some(DataType::Decimal { precision: whole + scale, scale })
}

/// A value of the type `from` as one of the wider type `to`. Numbers and times keep their hash.
pub fn convert(value: &Value, from: &DataType, to: &DataType) -> Value {
    match (value, from, to) {
        (Value::Null | Value::Text(_), ..) => value.clone(),
        (_, _, DataType::String) => Value::Text(value.to_string().into()),
        (&Value::Int(number), _, DataType::Double | DataType::Decimal { scale: 1.., .. }) => {
            Value::Float(number as f64)
        }
        (&Value::Date(days), _, DataType::Timestamp) => {
            Value::Timestamp(i64::from(days).saturating_mul(MICROS_PER_DAY))
        }
        (Value::Nested(items), DataType::Array(from), DataType::Array(to)) => {
            Value::Nested(items.iter().map(|item| convert(item, from, to)).collect())
        }
        (Value::Nested(entries), DataType::Map(from_key, from), DataType::Map(to_key, to)) => {
            let (from, to) = (entry_type(from_key, from), entry_type(to_key, to));
            Value::Nested(entries.iter().map(|entry| convert(entry, &from, &to)).collect())
        }
        (Value::Nested(values), DataType::Struct(from), DataType::Struct(to)) => {
            let converted = |field: &Field| {
                let found = from.iter().zip(values.iter()).find(|(old, _)| old.is_called(&field.name));
                found.map_or(Value::Null, |(old, value)| convert(value, &old.data_type, &field.data_type))
            };
            Value::Nested(to.iter().map(converted).collect())
        }
        _ => value.clone(),
    }
}

fn entry_type(key: &DataType, value: &DataType) -> DataType {
    let field = |name: &str, data_type: &DataType| Field { name: name.into(), data_type: data_type.clone() };
    DataType::Struct([field("key", key), field("value", value)].into())
}
