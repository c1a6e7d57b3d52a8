//! A table's counts and samples, made by a job on the cluster that holds it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value as Json;
use utoipa::ToSchema;

use super::check::{each, invalid};
use super::json::Map;
use super::table::{DeclaredTable, value_of};
use crate::stats::{KeySample, Redaction, Sample, SampleColumn, Samples, Summary, Table};
use crate::types::cancel::Cancel;
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;
use crate::types::{DataType, Value};

/// What a job has counted and sampled of a table that is too large to upload.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "table": {"rows": 15000000, "size_bytes": "600m", "source_version": "41", "columns": [
        {"name": "order_id", "type": "bigint", "distinct": 15000000, "nulls": 0, "min": 1, "max": 15000000},
        {"name": "day", "type": "date", "distinct": 2, "nulls": 0,
         "most_common": [{"value": "2025-01-01", "rows": 9000000}, {"value": "2025-01-02", "rows": 6000000}]}
    ]},
    "sample": {"order_id": [5120334, 77, 14200871], "day": ["2025-01-01", "2025-01-01", "2025-01-02"]}
})))]
pub struct Profile {
    /// Needs `rows`, and each column's `nulls` and `distinct`. A column's counts are exact if its `most_common` covers
    /// every row; otherwise its values spread as in the sample, from `min` to `max`.
    pub table: DeclaredTable,
    /// Up to 30,000 rows that each had the same chance, as a list for each column. A column may be left out. An array
    /// or a struct is a list, and a map is a list of pairs.
    #[schema(value_type = Option<BTreeMap<String, Vec<Json>>>, required)]
    sample: Map<Vec<Json>>,
    /// Up to three.
    #[serde(default)]
    key_samples: Vec<KeySampleBody>,
    /// `false` stores no sampled rows and no value that fewer than 20 rows hold.
    #[schema(default = true)]
    keep_sample: Option<bool>,
    /// Columns of which no value is stored.
    #[serde(default)]
    withhold: Vec<String>,
}

/// A correlated sample: every row whose key is not null and has an `xxhash64` priority under the rate.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = KeySample)]
struct KeySampleBody {
    /// A column's name.
    key: String,
    /// Above 0, and at most 1.
    rate: f64,
    /// Up to 15,000 rows, in the form of the uniform sample.
    #[schema(value_type = Option<BTreeMap<String, Vec<Json>>>, required)]
    sample: Map<Vec<Json>>,
}

impl Profile {
    pub fn to_summary(&self, limits: Limits, cancel: &Cancel) -> Result<Summary, Refusal> {
        let table = self.table.check_width(limits).and_then(|()| self.table.to_table());
        let table = table.map_err(|refusal| refusal.within("table"))?;
        let places = table.columns.iter().map(|column| column.name.to_lowercase()).zip(0..).collect();
        let reader = Reader { table: &table, places, cancel };
        let uniform = reader.sample(&self.sample.0, 1.0).map_err(|refusal| refusal.within("sample"))?;
        // One too many is enough to be refused, and each takes room for every column.
        let keyed = &self.key_samples[..self.key_samples.len().min(Summary::KEY_SAMPLES + 1)];
        let by_key = each(keyed, |keyed| reader.key_sample(keyed)).map_err(|no| no.within("key_samples"))?;
        let redaction = Redaction::new(self.keep_sample.unwrap_or(true), self.withhold.iter().map(String::as_str));
        Summary::of_profile(&table, Samples { uniform, by_key }, &redaction, cancel)
    }
}

struct Reader<'a> {
    table: &'a Table,
    /// By name in lower case.
    places: FxHashMap<String, usize>,
    cancel: &'a Cancel,
}

impl Reader<'_> {
    fn place(&self, name: &str) -> Result<usize, Refusal> {
        self.places.get(&name.to_lowercase()).copied().ok_or_else(|| {
            Refusal::wrong("unknown_column", format!("`{name}` is not among the table's columns"))
                .suggesting(name, self.table.columns.iter().map(|column| &column.name))
        })
    }

    fn key_sample(&self, KeySampleBody { key, rate, sample }: &KeySampleBody) -> Result<KeySample, Refusal> {
        if *rate <= 0.0 || *rate > 1.0 {
            let message = format!("expected a rate above 0 and at most 1, not {rate}");
            return Err(invalid("rate", message));
        }
        Ok(KeySample {
            column: self.place(key).map_err(|refusal| refusal.within("key"))?,
            sample: self.sample(&sample.0, *rate).map_err(|refusal| refusal.within("sample"))?,
        })
    }

    fn sample(&self, lists: &BTreeMap<String, Vec<Json>>, rate: f64) -> Result<Sample, Refusal> {
        let rows = lists.values().map(Vec::len).max().unwrap_or(0);
        let mut columns = vec![None; self.table.columns.len()];
        for (name, list) in lists {
            self.cancel.check()?;
            let place = self.place(name).map_err(|refusal| refusal.within(name))?;
            if list.len() < rows {
                let message = format!("`{name}` has {} values, but another column has {rows}", list.len());
                return Err(Refusal::wrong("inconsistent_statistics", message).within(name));
            }
            let values = each(list, |json| sampled_value(json, &self.table.columns[place].data_type));
            columns[place] = Some(SampleColumn::from_rows(&values.map_err(|refusal| refusal.within(name))?));
        }
        Ok(Sample::new(rate, rows, columns))
    }
}

/// Recurses only as deep as the type.
fn sampled_value(json: &Json, data_type: &DataType) -> Result<Value, Refusal> {
    let parts: Result<Vec<Value>, Refusal> = match (json, data_type) {
        (Json::Array(items), DataType::Array(item)) => each(items, |json| sampled_value(json, item)),
        (Json::Array(entries), DataType::Map(key, value)) => {
            each(entries, |entry| match entry.as_array().map(Vec::as_slice) {
                Some([k, v]) => Ok(Value::Nested([sampled_value(k, key)?, sampled_value(v, value)?].into())),
                _ => Err(Refusal::wrong("invalid_value", "a map's entry is a list of its key and its value")),
            })
        }
        (Json::Array(parts), DataType::Struct(fields)) if parts.len() == fields.len() => {
            parts.iter().zip(fields.iter()).map(|(json, field)| sampled_value(json, &field.data_type)).collect()
        }
        _ => return Ok(value_of(json, data_type)?.shortened()),
    };
    Ok(Value::Nested(parts?.into()))
}
