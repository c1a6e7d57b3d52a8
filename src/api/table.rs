//! A table's statistics as users declare and read them.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

use super::json::Count;
use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::stats::{Column, DataType, Samples, Table, Value, ValueCount};
use crate::units::{Bytes, Rows};

/// A table's statistics. What is left out is guessed, and every estimate that rests on a guess says so.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Table, examples(json!({
    "rows": 15000000,
    "size_bytes": "600m",
    "columns": [
        {"name": "order_id", "type": "bigint", "distinct": 15000000, "nulls": 0, "min": 1, "max": 15000000},
        {"name": "day", "type": "date", "distinct": 365, "min": "2025-01-01", "max": "2025-12-31"},
        {"name": "status", "type": "string", "distinct": 3, "most_common": [{"value": "paid", "rows": 12000000}]}
    ]
})))]
pub struct DeclaredTable {
    /// In answers; a request's is ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(read_only)]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Rows>,
    /// On disk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size_bytes: Option<Bytes>,
    /// Default `parquet`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitioned_by: Option<Vec<String>>,
    /// With none, a query may name any column.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<Vec<DeclaredColumn>>,
    /// Any text that names the state of the data, by which its sender can tell whether to count it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_version: Option<String>,
    /// In answers; a request's is ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(read_only)]
    pub updated_at: Option<DateTime<Utc>>,
}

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

impl DeclaredTable {
    /// For a table in a request. One that is stored stays readable if the limit is lowered.
    pub fn check_width(&self, limits: Limits) -> Result<(), Refusal> {
        limits.check_columns(self.columns.as_ref().map_or(0, Vec::len)).map_err(|refusal| refusal.within("columns"))
    }

    pub fn to_table(&self) -> Result<Table, Refusal> {
        self.laid_over(Table::default())
    }

    /// `table`, changed by the fields that are given. Columns are matched by name, and new ones come last.
    pub fn laid_over(&self, mut table: Table) -> Result<Table, Refusal> {
        table.rows = self.rows.or(table.rows);
        table.size = self.size_bytes.or(table.size);
        table.format = self.format.as_deref().map(str::to_lowercase).or(table.format);
        table.compression = self.compression.as_deref().map(str::to_lowercase).or(table.compression);
        table.files = self.files.map(|files| files.0.into()).or(table.files);
        table.partitioned_by = self.partitioned_by.clone().unwrap_or(table.partitioned_by);
        let mut places = places_by_name(table.columns.iter().map(|column| &column.name));
        let mut given = Vec::new();
        for (index, declared) in self.columns.iter().flatten().enumerate() {
            let place = places.remove(&declared.name.to_lowercase());
            let known = place.map(|place| &*table.columns[place]);
            let column = declared.laid_over(known).map_err(|refusal| refusal.within(index).within("columns"))?;
            let overrules_sample = declared.tells_of_values() || known.is_none_or(|k| k.data_type != column.data_type);
            let place = place.unwrap_or(table.columns.len());
            given.push(place);
            table.columns.splice(place..table.columns.len().min(place + 1), [Arc::new(column)]);
            if let Some(samples) = table.samples.as_mut().filter(|_| overrules_sample) {
                leave_out(Arc::make_mut(samples), place);
            }
        }
        table.checked().map_err(|refusal| pointing_at_given(refusal, &given))
    }

    /// This declaration, followed by a change to it that [`Self::laid_over`] has accepted.
    pub fn then(self, change: Self) -> Self {
        let mut columns = self.columns.unwrap_or_default();
        let places = places_by_name(columns.iter().map(|column| &column.name));
        for column in change.columns.into_iter().flatten() {
            match places.get(&column.name.to_lowercase()) {
                Some(&place) => columns[place] = columns[place].clone().then(column),
                None => columns.push(column),
            }
        }
        Self {
            name: None,
            rows: change.rows.or(self.rows),
            size_bytes: change.size_bytes.or(self.size_bytes),
            format: change.format.or(self.format),
            compression: change.compression.or(self.compression),
            files: change.files.or(self.files),
            partitioned_by: change.partitioned_by.or(self.partitioned_by),
            columns: unless_empty(columns.into_iter()),
            source_version: change.source_version.or(self.source_version),
            updated_at: None,
        }
    }
}

/// Turns a pointer to a table's column into one to the declaration's. `given` holds each declared column's place.
fn pointing_at_given(mut refusal: Refusal, given: &[usize]) -> Refusal {
    if let Some((place, field)) = refusal.place.pointer.strip_prefix("/columns/").and_then(|rest| rest.split_once('/'))
    {
        refusal.place.pointer = match given.iter().position(|given| Ok(*given) == place.parse()) {
            Some(index) => format!("/columns/{index}/{field}"),
            // Nothing else can make a column that was kept inconsistent.
            None => "/rows".to_owned(),
        };
    }
    refusal
}

fn places_by_name<'a>(names: impl Iterator<Item = &'a String>) -> FxHashMap<String, usize> {
    names.enumerate().map(|(place, name)| (name.to_lowercase(), place)).collect()
}

/// Estimators believe sampled rows before anything else, so what users declare of a column counts only without them.
fn leave_out(samples: &mut Samples, column: usize) {
    samples.by_key.retain(|keyed| keyed.column != column);
    for sample in samples.by_key.iter_mut().map(|keyed| &mut keyed.sample).chain([&mut samples.uniform]) {
        match sample.columns.get_mut(column) {
            Some(sampled) => *sampled = None,
            None => sample.columns.push(None),
        }
    }
}

impl DeclaredColumn {
    fn tells_of_values(&self) -> bool {
        let counts = self.distinct.is_some() || self.nulls.is_some() || self.most_common.is_some();
        counts || self.min.is_some() || self.max.is_some() || self.histogram.is_some()
    }

    fn then(self, change: Self) -> Self {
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

    fn laid_over(&self, known: Option<&Column>) -> Result<Column, Refusal> {
        let data_type = self.data_type.as_deref().map(DataType::parse).transpose();
        let mut column = match (known, data_type.map_err(|refusal| refusal.within("type"))?) {
            (Some(known), None) => known.clone(),
            (Some(known), Some(data_type)) if data_type == known.data_type => known.clone(),
            (_, Some(data_type)) => Column::new(&self.name, data_type),
            (None, None) => {
                let message = format!("the column `{}` needs a `type`", self.name);
                return Err(Refusal::wrong("missing_field", message).within("type"));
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

pub(super) fn value_of(json: &Json, data_type: &DataType) -> Result<Value, Refusal> {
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

pub(super) fn each<T, U>(items: &[T], convert: impl Fn(&T) -> Result<U, Refusal>) -> Result<Vec<U>, Refusal> {
    items.iter().enumerate().map(|(index, item)| convert(item).map_err(|refusal| refusal.within(index))).collect()
}

/// Without the sampled rows and the sketches.
impl From<&Table> for DeclaredTable {
    fn from(table: &Table) -> Self {
        Self {
            name: None,
            rows: table.rows,
            size_bytes: table.size,
            format: table.format.clone(),
            compression: table.compression.clone(),
            files: table.files.map(|files| Count(files.try_into().unwrap_or(u32::MAX))),
            partitioned_by: unless_empty(table.partitioned_by.iter().cloned()),
            columns: unless_empty(table.columns.iter().map(|column| DeclaredColumn::from(&**column))),
            source_version: None,
            updated_at: None,
        }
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

fn unless_empty<T>(items: impl Iterator<Item = T>) -> Option<Vec<T>> {
    Some(items.collect::<Vec<_>>()).filter(|items| !items.is_empty())
}
