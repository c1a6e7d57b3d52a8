//! Reading JSON as people write it, and saying exactly what is wrong with it.

mod fault;
mod values;

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use self::fault::{cause, mismatch, position};
pub use self::values::{Count, Map, Text, repeated, spelled};
use crate::types::refusal::{Position, Refusal};

/// A limit on bytes does not bound memory: when parsed, `{}` takes 100 times its bytes, and `0,` 12 times.
const MAX_OBJECTS: usize = 4_000_000;
const MAX_VALUES: usize = 32_000_000;

/// The text of a document: UTF-8, or what its byte-order mark says.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Refusal> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]).ok_or_else(|| {
        let message = format!("the text is not valid {}", encoding.name());
        let readable = &bytes[..Encoding::utf8_valid_up_to(bytes)];
        let line = readable.split(|byte| *byte == b'\n').count() as u64;
        let column = readable.rsplit(|byte| *byte == b'\n').next().unwrap_or_default().len() as u64 + 1;
        Refusal::unreadable("invalid_json", message).at((encoding == UTF_8).then_some(Position { line, column }))
    })
}

/// Reads one JSON object. A syntax error is refused as unreadable, and a wrong shape as invalid.
pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Refusal> {
    let text = decode(bytes)?;
    check_extent(&text)?;
    // Serde would also fill a struct from an array, by position.
    let is_object = text.trim_start().starts_with('{');
    if is_object && let Ok(value) = serde_json::from_str(&text) {
        return Ok(value);
    }
    // Syntax is checked first, so that a truncated body is reported as truncated.
    serde_json::from_str::<IgnoredAny>(&text).map_err(|error| {
        let cause = if text.trim().is_empty() { "it is empty".to_owned() } else { cause(&error) };
        Refusal::unreadable("invalid_json", format!("this is not JSON: {cause}")).at(position(&error, &text))
    })?;
    if !is_object {
        return Err(Refusal::wrong("invalid_value", "expected a JSON object"));
    }
    // Keeping track of the path is slow, so only a document with a fault pays for it.
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text))
        .map_err(|error| mismatch(error.path(), error.inner()).at(position(error.inner(), &text)))
}

fn check_extent(text: &str) -> Result<(), Refusal> {
    if text.len() <= MAX_OBJECTS {
        return Ok(());
    }
    let (mut objects, mut values, mut in_string) = (0, 1, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'{', false) => (objects, values) = (objects + 1, values + 1),
            (b',' | b'[', false) => values += 1,
            _ => {}
        }
    }
    if objects > MAX_OBJECTS || values > MAX_VALUES {
        let message = format!("a document may hold at most {MAX_OBJECTS} objects and {MAX_VALUES} values");
        return Err(Refusal::too_large("body_too_large", message));
    }
    Ok(())
}

/// Reads a document that did not come as JSON text, with the same refusals.
pub fn from_value<T: DeserializeOwned>(value: serde_json::Value) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(value).map_err(|error| mismatch(error.path(), error.inner()))
}

pub fn write(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the wire types have only text for keys")
}

/// How the API spells a variant of a plain enum.
pub fn word(variant: &impl Serialize) -> String {
    write(variant).trim_matches('"').to_owned()
}
