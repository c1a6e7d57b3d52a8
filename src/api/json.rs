//! Reading JSON as people write it, and saying exactly what is wrong with it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use encoding_rs::{Encoding, UTF_8};
use serde::de::{self, DeserializeOwned, IgnoredAny, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_path_to_error::{Path, Segment};
use utoipa::ToSchema;

use crate::refusal::{Position, Refusal};

/// Parsed, `{}` and `0,` take a hundred and a dozen times their bytes, so a limit on bytes alone would not bound memory.
const MOST_OBJECTS: usize = 4_000_000;
const MOST_VALUES: usize = 32_000_000;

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

/// Reads one JSON object. Broken JSON is unreadable; sound JSON of the wrong shape is wrong.
pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Refusal> {
    let text = decode(bytes)?;
    check_extent(&text)?;
    // Serde would also fill a struct from an array, by position.
    let is_object = text.trim_start().starts_with('{');
    if is_object && let Ok(value) = serde_json::from_str(&text) {
        return Ok(value);
    }
    // Syntax comes first, or a cut-off body would be blamed for whatever else is amiss before the cut.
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
    if text.len() <= MOST_OBJECTS {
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
    if objects > MOST_OBJECTS || values > MOST_VALUES {
        let message = format!("a document may hold at most {MOST_OBJECTS} objects and {MOST_VALUES} values");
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

/// Reads a parameter of a query string, which is always text, as the number or boolean that it spells.
pub fn spelled<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    let text = String::deserialize(deserializer)?;
    // Python's clients write `True`.
    let scalar = serde_json::from_str(&text.to_lowercase()).unwrap_or_else(|_| text.as_str().into());
    let read = match (T::deserialize::<serde_json::Value>(scalar), text.as_str()) {
        // A bare `?dry_run` can only mean yes.
        (Err(error), "" | "0" | "1") => T::deserialize(serde_json::Value::Bool(text != "0")).or(Err(error)),
        (read, _) => read,
    };
    read.map_err(de::Error::custom)
}

/// Reads a parameter of a query string that may come more than once.
pub fn repeated<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(one) => Ok(vec![one]),
        several => Vec::deserialize(several).map_err(de::Error::custom),
    }
}

/// Serde's errors are only sentences, so their kind is read from their wording.
fn mismatch(path: &Path, error: &serde_json::Error) -> Refusal {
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

fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let place = format!(" at line {} column {}", error.line(), error.column());
    message.strip_suffix(&place).unwrap_or(&message).to_owned()
}

/// Editors count a column in characters, and serde in bytes.
fn position(error: &serde_json::Error, text: &str) -> Option<Position> {
    let line = text.split('\n').nth(error.line().checked_sub(1)?)?;
    let column = line.char_indices().take_while(|(offset, _)| *offset < error.column()).count();
    Some(Position { line: error.line() as u64, column: column.max(1) as u64 })
}

/// A whole number. A request may also spell it `1e3`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
pub struct Count(pub u32);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Whole;

        impl Visitor<'_> for Whole {
            type Value = Count;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "a whole number from 0 to {}", u32::MAX)
            }

            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Count, E> {
                if f64::from(number as u32) == number {
                    Ok(Count(number as u32))
                } else {
                    Err(E::invalid_value(Unexpected::Other(&format!("`{number}`")), &self))
                }
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Count, E> {
                self.visit_f64(number as f64)
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Count, E> {
                self.visit_f64(number as f64)
            }
        }

        deserializer.deserialize_any(Whole)
    }
}

/// Text. A request may leave the quotes off a number or a boolean.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde_json::Value;
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            // Spark's settings take `1000000000`, but not `1e9` or `200.0`.
            Value::Number(number) if number.is_f64() => Ok(Self(number.as_f64().unwrap_or_default().to_string())),
            scalar @ (Value::Number(_) | Value::Bool(_)) => Ok(Self(scalar.to_string())),
            _ => Err(de::Error::custom("expected a string, a number or a boolean")),
        }
    }
}

impl utoipa::PartialSchema for Text {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        use utoipa::openapi::schema::{ObjectBuilder, SchemaType, Type};
        ObjectBuilder::new()
            .schema_type(SchemaType::from_iter([Type::String, Type::Number, Type::Boolean]))
            .description(Some("Text. A request may leave the quotes off a number or a boolean."))
            .into()
    }
}

impl ToSchema for Text {}

/// An object whose keys are the user's own. No key may come twice.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Map<V>(pub BTreeMap<String, V>);

impl<V> Default for Map<V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<V> Deref for Map<V> {
    type Target = BTreeMap<String, V>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<V> DerefMut for Map<V> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Map<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<V>(PhantomData<V>);

        impl<'de, V: Deserialize<'de>> Visitor<'de> for Entries<V> {
            type Value = Map<V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Map<V>, A::Error> {
                let mut map = Map::default();
                while let Some(key) = entries.next_key::<String>()? {
                    if map.contains_key(&key) {
                        return Err(de::Error::custom(format!("duplicate field `{key}`")));
                    }
                    map.insert(key, entries.next_value()?);
                }
                Ok(map)
            }

            fn visit_unit<E: de::Error>(self) -> Result<Map<V>, E> {
                Ok(Map::default())
            }
        }

        deserializer.deserialize_any(Entries(PhantomData))
    }
}
