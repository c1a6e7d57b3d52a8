//! Serde's errors as refusals, each with its code and its place.

use serde_path_to_error::{Path, Segment};

use crate::types::refusal::{Position, Refusal};

/// Serde's errors have no kind, so it is read from their message.
pub fn mismatch(path: &Path, error: &serde_json::Error) -> Refusal {
    let cause = cause(error);
    let unknown = |prefix: &str| cause.strip_prefix(prefix)?.rsplit_once("`, expected ");
    let named = |prefix: &str| cause.strip_prefix(prefix)?.strip_suffix('`');
    let refusal = if let Some((name, expected)) = unknown("unknown field `") {
        unknown_name("unknown_field", "field", name, expected)
    } else if cause.starts_with("unknown field `") {
        Refusal::wrong("unknown_field", cause)
    } else if let Some((name, expected)) = unknown("unknown variant `") {
        unknown_name("invalid_value", "value", name, expected)
    } else if let Some(name) = named("missing field `") {
        Refusal::wrong("missing_field", format!("the field `{name}` is missing")).within(name)
    } else if let Some(name) = named("duplicate field `") {
        Refusal::wrong("duplicate_field", format!("`{name}` is given twice")).within(name)
    } else if let Some((found, _)) = cause.rsplit_once(", expected struct ") {
        Refusal::wrong("invalid_value", format!("{found}, expected an object"))
    } else {
        Refusal::wrong("invalid_value", cause)
    };
    path.iter().rev().fold(refusal, |refusal, segment| match segment {
        Segment::Seq { index } => refusal.within(index),
        Segment::Map { key } | Segment::Enum { variant: key } => refusal.within(key),
        Segment::Unknown => refusal,
    })
}

/// `expected` lists the known names, each in backticks.
fn unknown_name(code: &'static str, what: &str, name: &str, expected: &str) -> Refusal {
    let known = expected.split('`').skip(1).step_by(2);
    let mut refusal = Refusal::wrong(code, format!("unknown {what} `{name}`")).suggesting(name, known);
    if refusal.place.suggestion.is_none() {
        refusal.message.push_str(&format!("; expected {expected}"));
    }
    refusal
}

pub fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let place = format!(" at line {} column {}", error.line(), error.column());
    message.strip_suffix(&place).unwrap_or(&message).to_owned()
}

/// Editors count a column in characters, and serde in bytes.
pub fn position(error: &serde_json::Error, text: &str) -> Option<Position> {
    let line = text.split('\n').nth(error.line().checked_sub(1)?)?;
    let column = line.char_indices().take_while(|(offset, _)| *offset < error.column()).count();
    Some(Position { line: error.line() as u64, column: column.max(1) as u64 })
}
