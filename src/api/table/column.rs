//! A column's statistics as users declare and read them.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

use super::unless_empty;
use crate::api::check::{each, missing};
use crate::stats::{Column, ValueCount};
use crate::types::refusal::Refusal;
use crate::types::units::{Bytes, Rows};
use crate::types::{DataType, Value};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Column)]
pub struct DeclaredColumn {
    pub name: String,
    /// A Spark SQL type. Only a change to a column that exists may leave it out.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub data_type: Option<String>,
    /// Without null.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distinct: Option<Rows>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nulls: Option<Rows>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Json>,
    /// Of a value in memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub average_bytes: Option<Average>,
    /// Of an array or a map.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub average_items: Option<Average>,
    /// This column's part of a columnar table's size on disk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size_bytes: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub most_common: Option<Vec<CommonValue>>,
    /// The rising bounds of buckets that each hold as many rows, the most common values' too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub histogram: Option<Vec<Json>>,
}

/// A number that keeps its fraction, and is not negative.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(from = "Bytes")]
#[schema(value_type = Bytes)]
pub struct Average(f64);

impl From<Bytes> for Average {
    fn from(bytes: Bytes) -> Self {
        Self(bytes.0)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CommonValue {
    pub value: Json,
    pub rows: Rows,
}

impl DeclaredColumn {
    pub(super) fn tells_of_values(&self) -> bool {
        let counts = self.distinct.is_some() || self.nulls.is_some() || self.most_common.is_some();
        counts || self.min.is_some() || self.max.is_some() || self.histogram.is_some()
    }

    pub(super) fn then(self, change: Self) -> Self {
        let parsed = |column: &Self| column.data_type.as_deref().and_then(|name| DataType::parse(name).ok());
        if parsed(&self).zip(parsed(&change)).is_some_and(|(before, after)| before != after) {
            return change;
        }
        Self {
            name: self.name,
            data_type: change.data_type.or(self.data_type),
            distinct: change.distinct.or(self.distinct),
            nulls: change.nulls.or(self.nulls),
            min: change.min.or(self.min),
            max: change.max.or(self.max),
            average_bytes: change.average_bytes.or(self.average_bytes),
            average_items: change.average_items.or(self.average_items),
            size_bytes: change.size_bytes.or(self.size_bytes),
            most_common: change.most_common.or(self.most_common),
            histogram: change.histogram.or(self.histogram),
        }
    }

    pub(super) fn laid_over(&self, known: Option<&Column>) -> Result<Column, Refusal> {
        let data_type = self.data_type.as_deref().map(DataType::parse).transpose();
        let mut column = match (known, data_type.map_err(|refusal| refusal.within("type"))?) {
            (Some(known), None) => known.clone(),
            (Some(known), Some(data_type)) if data_type == known.data_type => known.clone(),
            (_, Some(data_type)) => Column::new(&self.name, data_type),
            (None, None) => {
                let message = format!("the column `{}` needs a `type`", self.name);
                return Err(missing("type", message));
            }
        };
        let data_type = column.data_type.clone();
        let value = |json: &Json| value_of(json, &data_type);
        let common = |common: &CommonValue| {
            let value = value(&common.value).map_err(|refusal| refusal.within("value"))?;
            Ok(ValueCount { value, rows: common.rows })
        };
        if self.tells_of_values() {
            (column.sketch, column.exact_counts) = (None, None);
        }
        column.distinct = self.distinct.or(column.distinct);
        column.nulls = self.nulls.or(column.nulls);
        column.average_bytes = self.average_bytes.map(|width| Bytes(width.0)).or(column.average_bytes);
        column.average_items = self.average_items.map(|items| items.0).or(column.average_items);
        column.disk_bytes = self.size_bytes.or(column.disk_bytes);
        if let Some(min) = &self.min {
            column.min = Some(value(min).map_err(|refusal| refusal.within("min"))?);
        }
        if let Some(max) = &self.max {
            column.max = Some(value(max).map_err(|refusal| refusal.within("max"))?);
        }
        if let Some(values) = &self.most_common {
            column.most_common = each(values, common).map_err(|refusal| refusal.within("most_common"))?;
        }
        if let Some(bounds) = &self.histogram {
            column.histogram = each(bounds, value).map_err(|refusal| refusal.within("histogram"))?;
        }
        Ok(column)
    }
}

pub fn value_of(json: &Json, data_type: &DataType) -> Result<Value, Refusal> {
    let value = match json {
        Json::Null => Some(Value::Null),
        Json::String(text) => Value::parse(text, data_type),
        Json::Number(_) | Json::Bool(_) => Value::parse(&json.to_string(), data_type),
        Json::Array(_) | Json::Object(_) => None,
    };
    value.ok_or_else(|| Refusal::wrong("invalid_value", format!("{json} is not a value of the type {data_type}")))
}

fn json_of(value: &Value) -> Json {
    match *value {
        Value::Null => Json::Null,
        Value::Bool(truth) => truth.into(),
        Value::Int(number) => number.into(),
        Value::Float(number) if number.is_finite() => number.into(),
        _ => value.to_string().into(),
    }
}

impl From<&Column> for DeclaredColumn {
    fn from(column: &Column) -> Self {
        let common = |count: &ValueCount| CommonValue { value: json_of(&count.value), rows: count.rows };
        Self {
            name: column.name.clone(),
            data_type: Some(column.data_type.to_string()),
            distinct: column.distinct,
            nulls: column.nulls,
            min: column.min.as_ref().map(json_of),
            max: column.max.as_ref().map(json_of),
            average_bytes: column.average_bytes.map(Average::from),
            average_items: column.average_items.map(Average),
            size_bytes: column.disk_bytes,
            most_common: unless_empty(column.most_common.iter().map(common)),
            histogram: unless_empty(column.histogram.iter().map(json_of)),
        }
    }
}
