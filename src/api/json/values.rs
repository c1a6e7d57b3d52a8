//! The values that a request may spell in more ways than one.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use serde::de::{self, DeserializeOwned, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{ObjectBuilder, Schema, SchemaType, Type};
use utoipa::{PartialSchema, ToSchema};

/// A whole number. A request may also spell it `1e3`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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

impl PartialSchema for Count {
    fn schema() -> RefOr<Schema> {
        Self::at_least(0).description(Some("A whole number. A request may also spell it `1e3`.")).into()
    }
}

impl ToSchema for Count {}

impl Count {
    /// The schema of a count with a minimum.
    pub fn at_least(least: u32) -> ObjectBuilder {
        ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(least)).maximum(Some(u32::MAX))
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

impl PartialSchema for Text {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new()
            .schema_type(SchemaType::from_iter([Type::String, Type::Number, Type::Boolean]))
            .description(Some("Text. A request may leave the quotes off a number or a boolean."))
            .into()
    }
}

impl ToSchema for Text {}

/// An object whose keys are the user's own. No key may come twice, and null is empty.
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

/// Reads a parameter of a query string, which is always text, as the number or boolean that it spells.
pub fn spelled<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    let text = String::deserialize(deserializer)?;
    // Python's clients write `True`.
    let scalar = serde_json::from_str(&text.to_lowercase()).ok().filter(|it: &serde_json::Value| !it.is_null());
    let read = match (T::deserialize(scalar.unwrap_or_else(|| text.as_str().into())), text.as_str()) {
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
