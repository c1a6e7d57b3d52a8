//! The narrowest type that holds some JSON values, and those values as cells of that type.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::tree::Json;
use crate::refusal::Refusal;
use crate::stats::cells::{Cells, Integral};
use crate::stats::files::spelling::Moment;
use crate::stats::files::{DateOrder, Detected};
use crate::stats::{DataType, Field, Value};

/// Inner objects with more different keys than this are maps: their keys are data.
const MOST_FIELDS: usize = 256;

#[derive(Clone, Default, PartialEq)]
pub enum Shape {
    #[default]
    Null,
    Bool,
    Int,
    Float,
    Moments(Spelling),
    /// As in Spark, values of different kinds are all taken as their JSON text.
    Text,
    Array(Box<Shape>),
    Map(Box<Shape>),
    Object(Members),
}

/// How some dates and times are written.
#[derive(Clone, Copy, PartialEq)]
pub struct Spelling {
    may_be_dmy: bool,
    may_be_mdy: bool,
    /// One of them is another day in the other order.
    order_matters: bool,
    has_time: bool,
}

impl Spelling {
    fn of(text: &str) -> Self {
        let iso = Moment::parse_iso(text);
        let [dmy, mdy] = [DateOrder::Dmy, DateOrder::Mdy].map(|order| iso.or_else(|| Moment::parse(text, order)));
        let has_time = dmy.or(mdy).is_some_and(|moment| moment.time.is_some());
        Self { may_be_dmy: dmy.is_some(), may_be_mdy: mdy.is_some(), order_matters: dmy != mdy, has_time }
    }

    fn and(self, other: Self) -> Self {
        Self {
            may_be_dmy: self.may_be_dmy && other.may_be_dmy,
            may_be_mdy: self.may_be_mdy && other.may_be_mdy,
            order_matters: self.order_matters || other.order_matters,
            has_time: self.has_time || other.has_time,
        }
    }

    fn shape(self) -> Shape {
        if self.may_be_dmy || self.may_be_mdy { Shape::Moments(self) } else { Shape::Text }
    }

    fn order(self) -> DateOrder {
        if self.may_be_dmy { DateOrder::Dmy } else { DateOrder::Mdy }
    }

    fn read(self, value: &Json) -> Option<Moment> {
        if let Json::Text(text) = value { Moment::parse(text, self.order()) } else { None }
    }
}

/// An object's keys, each with its shape and the place where it first occurs.
#[derive(Clone, Default, PartialEq)]
pub struct Members(BTreeMap<String, (FirstSeen, Shape)>);

/// The row, and the key's position in its object.
type FirstSeen = (u64, usize);

impl Shape {
    fn add(&mut self, value: &Json, row: u64) {
        match (&mut *self, value) {
            (Self::Text, _) | (_, Json::Null) => {}
            (Self::Null, Json::Array(_)) => *self = Self::Array(Box::default()).with(value, row),
            (Self::Null, Json::Object(_)) => *self = Self::Object(Members::default()).with(value, row),
            (Self::Array(shape), Json::Array(items)) => items.iter().for_each(|item| shape.add(item, row)),
            (Self::Map(shape), Json::Object(entries)) => entries.iter().for_each(|(_, value)| shape.add(value, row)),
            (Self::Object(members), Json::Object(entries)) => {
                members.add(entries, row);
                self.turn_to_map_if_wide();
            }
            (_, Json::Bool(_)) => self.join(Self::Bool),
            (_, Json::Int(_)) => self.join(Self::Int),
            (_, Json::Float(_)) => self.join(Self::Float),
            (_, Json::Text(text)) => self.join(Spelling::of(text).shape()),
            (_, Json::Array(_) | Json::Object(_)) => *self = Self::Text,
        }
    }

    fn with(mut self, value: &Json, row: u64) -> Self {
        self.add(value, row);
        self
    }

    fn join(&mut self, other: Self) {
        *self = match (std::mem::take(self), other) {
            (Self::Null, shape) | (shape, Self::Null) => shape,
            (Self::Int, Self::Float) | (Self::Float, Self::Int) => Self::Float,
            (Self::Moments(a), Self::Moments(b)) => a.and(b).shape(),
            (Self::Array(a), Self::Array(b)) => Self::Array(Self::common([*a, *b])),
            (Self::Map(a), Self::Map(b)) => Self::Map(Self::common([*a, *b])),
            (Self::Map(value), Self::Object(members)) | (Self::Object(members), Self::Map(value)) => {
                Self::Map(Self::common(members.into_shapes().chain([*value])))
            }
            (Self::Object(mut members), Self::Object(more)) => {
                members.join(more);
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
            && members.0.len() > MOST_FIELDS
        {
            *self = Self::Map(Self::common(std::mem::take(members).into_shapes()));
        }
    }

    fn leaves(&self) -> usize {
        match self {
            Self::Array(inner) | Self::Map(inner) => inner.leaves(),
            Self::Object(members) => members.leaves().max(1),
            _ => 1,
        }
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Null => DataType::Unknown,
            Self::Bool => DataType::Boolean,
            Self::Int => DataType::Long,
            Self::Float => DataType::Double,
            Self::Moments(Spelling { has_time: false, .. }) => DataType::Date,
            Self::Moments(_) => DataType::Timestamp,
            Self::Text => DataType::String,
            Self::Array(item) => DataType::Array(item.data_type().into()),
            Self::Map(value) => DataType::Map(DataType::String.into(), value.data_type().into()),
            Self::Object(members) => DataType::Struct(members.fields().into()),
        }
    }

    fn cells(&self, values: &[&Json], room: &mut usize) -> Result<Cells, Refusal> {
        let integers = |integral, read: &dyn Fn(&Json) -> Option<i64>| {
            Cells::Integers(integral, values.iter().map(|value| read(value)).collect())
        };
        Ok(match self {
            Self::Null => Cells::Values(vec![Value::Null; values.len()]),
            Self::Bool => integers(Integral::Bool, &|value| {
                if let Json::Bool(truth) = *value { Some(truth.into()) } else { None }
            }),
            Self::Int => {
                integers(Integral::Int, &|value| if let Json::Int(number) = *value { Some(number) } else { None })
            }
            Self::Moments(spelling @ Spelling { has_time: false, .. }) => {
                integers(Integral::Date, &|value| Some(spelling.read(value)?.days.into()))
            }
            Self::Moments(spelling) => integers(Integral::Timestamp, &|value| Some(spelling.read(value)?.micros())),
            Self::Float => Cells::Floats(values.iter().map(|value| float(value)).collect()),
            Self::Text => Cells::Texts(values.iter().map(|value| text(value)).collect()),
            Self::Array(shape) => {
                let (rows, items) =
                    flattened(values, |value| if let Json::Array(items) = value { Some(items) } else { None });
                Cells::Lists { rows, items: Box::new(shape.cells(&items, room)?) }
            }
            Self::Map(shape) => {
                let (rows, entries) =
                    flattened(values, |value| if let Json::Object(entries) = value { Some(entries) } else { None });
                let keys = Cells::Texts(entries.iter().map(|(key, _)| Some(key)).collect());
                let values = shape.cells(&entries.iter().map(|(_, value)| value).collect::<Vec<_>>(), room)?;
                let pairs = Cells::Structs { is_present: vec![true; entries.len()], fields: vec![keys, values] };
                Cells::Lists { rows, items: Box::new(pairs) }
            }
            Self::Object(members) => Cells::Structs {
                is_present: values.iter().map(|value| matches!(value, Json::Object(_))).collect(),
                fields: members.cells(values, room)?,
            },
        })
    }
}

impl Members {
    pub fn add(&mut self, entries: &[(Cow<str>, Json)], row: u64) {
        for (position, (key, value)) in entries.iter().enumerate() {
            match self.0.get_mut(key.as_ref()) {
                Some((_, shape)) => shape.add(value, row),
                None => _ = self.0.insert(key.to_string(), ((row, position), Shape::Null.with(value, row))),
            }
        }
    }

    pub fn join(&mut self, other: Self) {
        for (key, (seen, shape)) in other.0 {
            let known = self.0.entry(key).or_insert((seen, Shape::Null));
            known.0 = known.0.min(seen);
            known.1.join(shape);
        }
    }

    pub fn leaves(&self) -> usize {
        self.0.values().map(|(_, shape)| shape.leaves()).sum()
    }

    /// Makes text of the members that `is_text` names, and of those that are always null.
    pub fn with_text(mut self, is_text: impl Fn(&str) -> bool) -> Self {
        let chosen = self.0.iter_mut().filter(|(key, (_, shape))| *shape == Shape::Null || is_text(key));
        chosen.for_each(|(_, (_, shape))| *shape = Shape::Text);
        self
    }

    /// Gives each column of dates one order: the `stated` one, the only one that it can have, or that of the others.
    pub fn with_date_order(mut self, stated: Option<DateOrder>, detected: &mut Detected) -> Result<Self, Refusal> {
        let shown = self.0.values().filter_map(|(_, shape)| match shape {
            Shape::Moments(spelling) if spelling.may_be_dmy != spelling.may_be_mdy => Some(spelling.order()),
            _ => None,
        });
        let usual = stated.or(shown.map(Some).reduce(|a, b| a.filter(|_| a == b)).flatten());
        let mut pending: Vec<(&String, &mut Shape)> = self.0.iter_mut().map(|(key, (_, shape))| (key, shape)).collect();
        while let Some((key, shape)) = pending.pop() {
            match shape {
                Shape::Array(inner) | Shape::Map(inner) => pending.push((key, inner)),
                Shape::Object(members) => pending.extend(members.0.iter_mut().map(|(key, (_, shape))| (key, shape))),
                Shape::Moments(spelling) if spelling.order_matters => {
                    if spelling.may_be_dmy && spelling.may_be_mdy {
                        let fault = format!("the dates in `{key:.60}` may have their day or their month first");
                        let fix = "say `date_order=dmy` or `date_order=mdy`";
                        let order = usual.ok_or_else(|| Refusal::wrong("ambiguous_file", format!("{fault}; {fix}")))?;
                        (spelling.may_be_dmy, spelling.may_be_mdy) = (order == DateOrder::Dmy, order == DateOrder::Mdy);
                    }
                    detected.date_order.get_or_insert(spelling.order());
                }
                _ => {}
            }
        }
        Ok(self)
    }

    pub fn fields(&self) -> Vec<Field> {
        let field = |(key, shape): (&str, &Shape)| Field { name: key.to_owned(), data_type: shape.data_type() };
        self.in_order().into_iter().map(field).collect()
    }

    /// One column for each of the [`Self::fields`]. Every object takes a cell of `room` for each, even for keys it lacks.
    pub fn cells(&self, objects: &[&Json], room: &mut usize) -> Result<Vec<Cells>, Refusal> {
        *room = room.checked_sub(objects.len() * self.0.len()).ok_or_else(|| {
            Refusal::too_large(
                "file_too_complex",
                "the file's arrays hold too many objects with too many different keys",
            )
        })?;
        let members = self.in_order();
        let positions: BTreeMap<&str, usize> = members.iter().map(|(key, _)| *key).zip(0..).collect();
        let mut columns = vec![vec![&Json::Null; objects.len()]; members.len()];
        for (row, object) in objects.iter().enumerate() {
            let Json::Object(entries) = object else { continue };
            for (key, value) in entries {
                if let Some(&position) = positions.get(key.as_ref()) {
                    columns[position][row] = value;
                }
            }
        }
        members.iter().zip(columns).map(|((_, shape), values)| shape.cells(&values, room)).collect()
    }

    fn in_order(&self) -> Vec<(&str, &Shape)> {
        let mut members: Vec<_> = self.0.iter().collect();
        members.sort_by_key(|(_, (seen, _))| *seen);
        members.into_iter().map(|(key, (_, shape))| (key.as_str(), shape)).collect()
    }

    fn into_shapes(self) -> impl Iterator<Item = Shape> {
        self.0.into_values().map(|(_, shape)| shape)
    }
}

/// The parts of all values in one list, and each value's range in it.
fn flattened<'a, 'b, T>(
    values: &[&'a Json<'b>],
    parts: impl Fn(&'a Json<'b>) -> Option<&'a Vec<T>>,
) -> (Vec<Option<std::ops::Range<usize>>>, Vec<&'a T>) {
    let mut all = Vec::new();
    let ranges = values.iter().map(|value| {
        let start = all.len();
        all.extend(parts(value)?);
        Some(start..all.len())
    });
    (ranges.collect(), all)
}

fn float(value: &Json) -> Option<f64> {
    match *value {
        Json::Int(number) => Some(number as f64),
        Json::Float(number) => Some(number),
        _ => None,
    }
}

fn text<'a>(value: &'a Json) -> Option<Cow<'a, str>> {
    match value {
        Json::Null => None,
        Json::Text(text) => Some(text.as_ref().into()),
        other => serde_json::to_string(other).ok().map(Cow::from),
    }
}
