//! JSON and YAML documents, and the one workflow that several of them make.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::api::json;
use crate::limits::Limits;
use crate::refusal::{Position, Refusal};
use crate::units::Bytes;

pub type Object = Map<String, Value>;

/// With every alias written out; a value counts as 32 bytes beside its text.
const LARGEST_YAML: usize = 256 << 20;
const VALUE_BYTES: usize = 32;
/// The YAML scanner takes quadratic time in the depth of brackets.
const DEEPEST_BRACKETS: usize = 1000;

/// What some YAML files have expanded to, together.
#[derive(Default)]
pub struct Room(Cell<usize>);

pub fn yaml(text: &str, Room(taken): &Room, limits: Limits) -> Result<Value, Refusal> {
    let mut depths = text.bytes().scan(0usize, |depth, byte| {
        *depth = (*depth + usize::from(b"[{".contains(&byte))).saturating_sub(usize::from(b"]}".contains(&byte)));
        Some(*depth)
    });
    if text.len() > LARGEST_YAML / 8 || depths.any(|depth| depth > DEEPEST_BRACKETS) {
        return Err(Refusal::too_large("file_too_complex", "this YAML is too long or nested too deep; send JSON"));
    }
    let reader = AsJson { taken, limits };
    reader.deserialize(yaml_serde::Deserializer::from_str(text)).map_err(|error| {
        if let Err(refusal) = reader.check_room() {
            return refusal;
        }
        let position = error.location().map(|at| Position { line: at.line() as u64, column: at.column() as u64 });
        let place = position.map(|at| format!(" at line {} column {}", at.line, at.column)).unwrap_or_default();
        let cause = error.to_string().replacen(&place, "", 1);
        Refusal::unreadable("invalid_yaml", format!("the YAML is broken: {cause}")).at(position)
    })
}

/// Tasks add up, and so do the entries of `tables` and `parameters`. Any other field that parts share must agree.
pub fn merge(whole: &mut Object, part: Object) -> Result<(), Refusal> {
    for (field, value) in part {
        match (field.as_str(), whole.get_mut(&field), value) {
            ("tasks", Some(Value::Array(tasks)), Value::Array(more)) => tasks.extend(more),
            ("tables" | "parameters", Some(Value::Object(entries)), Value::Object(more)) => merge(entries, more)?,
            ("name", Some(_), _) => {}
            (_, Some(earlier), value) if *earlier != value => {
                return Err(Refusal::wrong(
                    "conflicting_fields",
                    format!("`{field}` differs from that of another file"),
                ));
            }
            (_, _, value) => drop(whole.insert(field, value)),
        }
    }
    Ok(())
}

/// Adds entries to the object under `field`, but changes none that it has.
pub fn fill_in(whole: &mut Object, field: &str, entries: impl IntoIterator<Item = (String, Value)>) {
    for (name, value) in entries {
        let object = whole.entry(field).or_insert(Value::Null);
        if object.is_null() {
            *object = Object::new().into();
        }
        if let Value::Object(object) = object {
            object.entry(name).or_insert(value);
        }
    }
}

/// The fields that are not null or empty.
pub fn without_gaps(value: Value) -> Object {
    let Value::Object(mut fields) = value else { return Object::new() };
    fields.retain(|_, value| match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        other => !other.is_null(),
    });
    fields
}

/// Serde's own conversion would turn `.nan` into a field left out, let a repeated key win, and expand any alias.
#[derive(Clone, Copy)]
struct AsJson<'a> {
    taken: &'a Cell<usize>,
    limits: Limits,
}

impl AsJson<'_> {
    fn charge<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.taken.set(self.taken.get() + bytes);
        self.check_room().map_err(E::custom)
    }

    fn check_room(self) -> Result<(), Refusal> {
        if self.taken.get() > LARGEST_YAML {
            let message = format!("with its aliases written out, the YAML takes over {}", Bytes(LARGEST_YAML as f64));
            return Err(Refusal::too_large("file_too_complex", message));
        }
        self.limits.check_unpacked_bytes(self.taken.get() as u64)
    }
}

impl<'de> DeserializeSeed<'de> for AsJson<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.charge(VALUE_BYTES)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for AsJson<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value without a tag")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E: de::Error>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value, E> {
        if number.is_finite() { Ok(number.into()) } else { Err(E::custom("a number is not finite")) }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.charge(text.len()).map(|()| text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        self.charge(16 * VALUE_BYTES)?;
        let mut object = Object::new();
        while let Some((key, value)) = entries.next_entry_seed(self, self)? {
            let key = key.as_str().map_or_else(|| json::write(&key), str::to_owned);
            if object.insert(key.clone(), value).is_some() {
                return Err(de::Error::custom(format!("`{key}` is given twice")));
            }
        }
        let merged = match object.remove("<<") {
            Some(Value::Array(several)) => several,
            one => one.into_iter().collect(),
        };
        for defaults in merged {
            let Value::Object(defaults) = defaults else { return Err(de::Error::custom("`<<` takes mappings")) };
            for (key, value) in defaults {
                object.entry(key).or_insert(value);
            }
        }
        Ok(object.into())
    }
}
