//! Constants and types as SQL spells them.

use chrono::{DateTime, NaiveTime, Utc};
use sqlparser::ast::{self, Expr as Syntax};

use super::unsupported;
use crate::frontend::builder::literal::literal;
use crate::frontend::builder::{Bound, invalid};
use crate::frontend::parse::{self, shortened};
use crate::logical::expr::Expr;
use crate::types::{DataType, Value};

pub fn typed_literal(typed: &ast::TypedString, syntax: &Syntax, now: DateTime<Utc>) -> Bound<Expr> {
    let data_type = spark_type(&typed.data_type, syntax)?;
    let text = typed.value.clone().into_string().unwrap_or_default();
    if let Some(moment) =
        special_moment(&text, now).filter(|_| matches!(data_type, DataType::Date | DataType::Timestamp))
    {
        return Ok(Expr::literal(Value::Timestamp(moment.timestamp_micros()), DataType::Timestamp).cast(data_type));
    }
    let value = literal(&typed.value.value).ok_or_else(|| unsupported(syntax))?.cast(data_type.clone());
    if value.as_literal().is_none_or(Value::is_null) {
        return Err(
            invalid(format!("{} is not a {data_type}", shortened(&typed.value.to_string()))).at(parse::start(syntax))
        );
    }
    Ok(value)
}

/// The moment that `'today'`, `'epoch'`, `'2025'` or `'2025-03'` stands for.
fn special_moment(text: &str, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
    let day = match text.trim().to_lowercase().as_str() {
        "now" => return Some(now),
        "epoch" => return Some(DateTime::UNIX_EPOCH),
        "today" => now.date_naive(),
        "yesterday" => now.date_naive().pred_opt()?,
        "tomorrow" => now.date_naive().succ_opt()?,
        year if year.len() == 4 => format!("{year}-01-01").parse().ok()?,
        month => format!("{month}-01").parse().ok()?,
    };
    Some(day.and_time(NaiveTime::MIN).and_utc())
}

pub fn spark_type(data_type: &ast::DataType, place: &Syntax) -> Bound<DataType> {
    DataType::parse(&data_type.to_string()).map_err(|refusal| refusal.at(parse::start(place)))
}
