//! The narrowest type that holds some JSON values.
//!
//! Arrow's own inference fails on values of mixed kinds, which Spark reads as text, and has no maps.

use std::sync::Arc;

use arrow_json::reader::TapeElement;
use arrow_schema::{DataType as Arrow, Field};
use indexmap::IndexMap;

use super::tape::Json;

/// An inner object with more different keys than this is a map: its keys are data.
const MAX_FIELDS: usize = 256;

#[derive(Default, PartialEq)]
pub enum Shape {
    #[default]
    Null,
    Boolean,
    Integer,
    Float,
    /// Strings, and values of mixed kinds as their JSON text.
    Text,
    Array(Box<Shape>),
    Map(Box<Shape>),
    Object(Members),
}

/// In the order in which the keys first occur.
pub type Members = IndexMap<String, Shape>;

pub fn add_members(members: &mut Members, object: Json) {
    for (key, value) in object.entries() {
        match members.get_mut(key) {
            Some(shape) => shape.add(value),
            None => members.entry(key.to_owned()).or_default().add(value),
        }
    }
}

impl Shape {
    fn add(&mut self, value: Json) {
        match (&mut *self, value.token()) {
            (Self::Text, _) | (_, TapeElement::Null) => {}
            (Self::Null, TapeElement::StartList(_)) => *self = Self::Array(Box::default()).with(value),
            (Self::Null, TapeElement::StartObject(_)) => *self = Self::Object(Members::new()).with(value),
            (Self::Array(shape), TapeElement::StartList(_)) => value.items().for_each(|item| shape.add(item)),
            (Self::Map(shape), TapeElement::StartObject(_)) => value.entries().for_each(|(_, item)| shape.add(item)),
            (Self::Object(members), TapeElement::StartObject(_)) => {
                add_members(members, value);
                self.turn_to_map_if_wide();
            }
            (_, TapeElement::True | TapeElement::False) => self.join(Self::Boolean),
            (_, TapeElement::Number(text)) => {
                self.join(if value.tape.get_string(text).parse::<i64>().is_ok() { Self::Integer } else { Self::Float });
            }
            _ => *self = Self::Text,
        }
    }

    fn with(mut self, value: Json) -> Self {
        self.add(value);
        self
    }

    fn join(&mut self, other: Self) {
        *self = match (std::mem::take(self), other) {
            (Self::Null, shape) | (shape, Self::Null) => shape,
            (Self::Integer, Self::Float) | (Self::Float, Self::Integer) => Self::Float,
            (Self::Array(a), Self::Array(b)) => Self::Array(Self::common([*a, *b])),
            (Self::Map(a), Self::Map(b)) => Self::Map(Self::common([*a, *b])),
            (Self::Map(value), Self::Object(members)) | (Self::Object(members), Self::Map(value)) => {
                Self::Map(Self::common(members.into_values().chain([*value])))
            }
            (Self::Object(mut members), Self::Object(more)) => {
                more.into_iter().for_each(|(key, shape)| members.entry(key).or_default().join(shape));
                Self::Object(members)
            }
            (a, b) if a == b => a,
            _ => Self::Text,
        };
        self.turn_to_map_if_wide();
    }

    fn common(shapes: impl IntoIterator<Item = Self>) -> Box<Self> {
        let mut common = Box::<Self>::default();
        shapes.into_iter().for_each(|shape| common.join(shape));
        common
    }

    fn turn_to_map_if_wide(&mut self) {
        if let Self::Object(members) = self
            && members.len() > MAX_FIELDS
        {
            *self = Self::Map(Self::common(std::mem::take(members).into_values()));
        }
    }

    pub fn leaves(&self) -> usize {
        match self {
            Self::Array(inner) | Self::Map(inner) => inner.leaves(),
            Self::Object(members) => members.values().map(Self::leaves).sum::<usize>().max(1),
            _ => 1,
        }
    }

    /// The leaves of which a row can have any number.
    pub fn repeated_leaves(&self) -> usize {
        match self {
            Self::Array(inner) | Self::Map(inner) => inner.leaves(),
            Self::Object(members) => members.values().map(Self::repeated_leaves).sum(),
            _ => 0,
        }
    }

    pub fn field(&self, name: &str) -> Field {
        let data_type = match self {
            Self::Null => Arrow::Null,
            Self::Boolean => Arrow::Boolean,
            Self::Integer => Arrow::Int64,
            Self::Float => Arrow::Float64,
            Self::Text => Arrow::Utf8,
            Self::Array(item) => Arrow::List(Arc::new(item.field("item"))),
            Self::Map(value) => {
                return Field::new_map(
                    name,
                    "entries",
                    Field::new("key", Arrow::Utf8, false),
                    value.field("value"),
                    false,
                    true,
                );
            }
            Self::Object(members) => Arrow::Struct(members.iter().map(|(key, shape)| shape.field(key)).collect()),
        };
        Field::new(name, data_type, true)
    }
}
