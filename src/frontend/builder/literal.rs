//! The value and type of a literal.

use sqlparser::ast;

use super::typing;
use crate::logical::expr::Expr;
use crate::types::{DataType, Value};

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
