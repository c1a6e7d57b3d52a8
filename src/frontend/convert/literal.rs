//! Literals. Spark prints them without quotes or types, so their end and their type come from the context.

use sqlparser::ast;

use crate::frontend::builder::literal::literal;
use crate::frontend::builder::nested::structure;
use crate::frontend::builder::typing;
use crate::frontend::parse::printed::{KNOWN, LOST};
use crate::logical::expr::{Expr, UNREAD_ARRAY};
use crate::types::{DataType, Value};

/// What ends a constant, besides a closing bracket.
#[derive(Clone, Copy)]
pub struct Until {
    pub words: &'static [&'static str],
    /// Whether a string is expected, so that `Brand#45` and `day(s)` are strings.
    pub is_text: bool,
}

impl Until {
    pub const BRACKET: Self = Self::any(&[]);
    pub const ARGUMENT: Self = Self::any(&[", "]);
    pub const OPERATOR: Self = Self::any(&[
        " AND ", " OR ", " THEN ", " = ", " <=> ", " < ", " <= ", " > ", " >= ", " + ", " - ", " * ", " / ", " % ",
        " div ", " IN (", " LIKE ",
    ]);
    /// For a pattern, or a list without brackets.
    pub const CONNECTIVE: Self = Self { words: &[" AND ", " OR ", " THEN "], is_text: true };

    pub const fn any(words: &'static [&'static str]) -> Self {
        Self { words, is_text: false }
    }

    pub fn text_if(self, is_text: bool) -> Self {
        Self { is_text, ..self }
    }

    /// The length of the constant with which `masked` starts; or else, how far it was read to see that it is none.
    pub fn constant(self, masked: &str, is_function: fn(&str) -> bool) -> Result<usize, usize> {
        // Spares each level of a long chain reading all the brackets again.
        if !self.is_text && masked.starts_with("((") {
            return Err(0);
        }
        let (mut depth, mut is_in_class) = (0, false);
        for (at, character) in masked.char_indices() {
            let name = || masked[..at].rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or("");
            match character {
                KNOWN => return Err(at),
                LOST if !self.is_text => return Err(at),
                '(' if !self.is_text && is_function(name()) => return Err(at),
                // Brackets in a regular expression need not pair up: `\(`, `[)]`.
                '(' | ')' if is_in_class || masked[..at].ends_with('\\') => {}
                '[' | ']' if masked[..at].ends_with('\\') => {}
                '[' if !is_in_class => (depth, is_in_class) = (depth + 1, true),
                ']' if is_in_class => (depth, is_in_class) = (depth - 1, false),
                '(' => depth += 1,
                ')' | ']' if depth == 0 => return Ok(at),
                ')' | ']' => depth -= 1,
                ' ' | ',' if depth == 0 && self.words.iter().any(|word| masked[at..].starts_with(word)) => {
                    return Ok(at);
                }
                _ => {}
            }
        }
        Ok(masked.len())
    }
}

/// The constant that `text` spells, beside a value of the type `like`.
pub fn typed(text: &str, like: &DataType) -> Expr {
    let moment = |data_type| Some(Expr::literal(Value::parse(text, &data_type)?, data_type));
    let shape =
        || text.bytes().take(11).map(|byte| if byte.is_ascii_digit() { b'0' } else { byte }).collect::<Vec<_>>();
    let typed = match text {
        "null" => Some(Expr::null()),
        _ if *like == DataType::String => None,
        "true" | "false" => Some(Expr::truth(text == "true")),
        _ if is_number(text) => literal(&ast::Value::Number(text.to_owned(), false)),
        _ if shape() == b"0000-00-00" => moment(DataType::Date),
        _ if shape() == b"0000-00-00 " => moment(DataType::Timestamp),
        _ if let Some(items) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) => {
            Some(nested(items, like))
        }
        // Some arrays are printed as Java objects.
        _ if text.starts_with("org.apache.spark.") => Some(Expr::unread(UNREAD_ARRAY, text, Vec::new())),
        _ if like.is_numeric() => text.parse().ok().map(|number| Expr::literal(Value::Float(number), DataType::Double)),
        _ if matches!(like, DataType::Date | DataType::Timestamp) => Some(Expr::text(text).cast(DataType::Interval)),
        _ => None,
    };
    typed.unwrap_or_else(|| Expr::text(text))
}

/// The items of an array, or the fields of a struct. Deeper ones are not read.
fn nested(items: &str, like: &DataType) -> Expr {
    if items.contains('[') {
        return Expr::unread(UNREAD_ARRAY, items, Vec::new());
    }
    let items = items.split(',').filter(|_| !items.is_empty());
    match like {
        DataType::Struct(fields) => structure(
            fields.iter().zip(items).map(|(it, item)| (it.name.clone(), typed(item, &it.data_type))).collect(),
        ),
        _ => typing::call("array", items.map(|item| typed(item, &DataType::Unknown)).collect()),
    }
}

/// Spark prints no number with a leading zero.
fn is_number(text: &str) -> bool {
    match text.strip_prefix('-').unwrap_or(text).as_bytes() {
        [b'0', b'0'..=b'9', ..] => false,
        digits => digits.first().is_some_and(u8::is_ascii_digit) && text.parse::<f64>().is_ok(),
    }
}
