//! Constants and types as SQL spells them.

use sqlparser::ast::{self, Expr as Syntax};

use super::unsupported;
use crate::frontend::builder::literal::literal;
use crate::frontend::builder::{Bound, invalid};
use crate::frontend::parse::{self, shortened};
use crate::logical::expr::Expr;
use crate::stats::{DataType, Value};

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
