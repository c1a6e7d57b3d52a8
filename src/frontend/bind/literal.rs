//! Constants and types as SQL spells them.

use sqlparser::ast::{self, Expr as Syntax};

use super::{Bound, invalid, typing, unsupported};
use crate::frontend::parse::{self, shortened};
use crate::logical::expr::Expr;
use crate::stats::{DataType, Value};

pub fn literal(value: &ast::Value) -> Option<Expr> {
    Some(match value {
        ast::Value::Null => Expr::null(),
        ast::Value::Boolean(truth) => Expr::truth(*truth),
        ast::Value::SingleQuotedString(text) => Expr::text(text),
        ast::Value::HexStringLiteral(hex) => Expr::literal(Value::Text(hex.to_uppercase().into()), DataType::Binary),
        ast::Value::Number(digits, is_long) => match (digits.parse(), digits.split_once('.').unwrap_or((digits, ""))) {
            (Ok(whole), _) if *is_long => Expr::literal(Value::Int(whole), DataType::Long),
            (Ok(whole), _) => Expr::integer(whole),
            (Err(_), (whole, fraction)) => {
                let is_double = digits.contains(['e', 'E']);
                let data_type = if is_double {
                    DataType::Double
                } else {
                    typing::decimal(whole.len() as u32, fraction.len() as u32)
                };
                Expr::literal(Value::Float(digits.parse().ok()?), data_type)
            }
        },
        _ => return None,
    })
}

pub fn typed_literal(typed: &ast::TypedString, syntax: &Syntax) -> Bound<Expr> {
    let data_type = spark_type(&typed.data_type, syntax)?;
    let value = literal(&typed.value.value).ok_or_else(|| unsupported(syntax))?.cast(data_type.clone());
    if value.as_literal().is_none_or(Value::is_null) {
        return Err(
            invalid(format!("{} is not a {data_type}", shortened(&typed.value.to_string()))).at(parse::start(syntax))
        );
    }
    Ok(value)
}

pub fn spark_type(data_type: &ast::DataType, place: &Syntax) -> Bound<DataType> {
    DataType::parse(&data_type.to_string()).map_err(|refusal| refusal.at(parse::start(place)))
}
