//! The actions of a Delta log that decide a table's statistics, as commits and checkpoints hold them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value as Json;
use xxhash_rust::xxh3::xxh3_128;

use crate::import::file_stats::{FileColumn, TableTotals};
use crate::types::units::Bytes;
use crate::types::{DataType, Field, Value};

/// A line of a commit has one of these as its only field.
pub const KINDS: [&str; 10] = [
    "add",
    "remove",
    "metaData",
    "protocol",
    "commitInfo",
    "txn",
    "cdc",
    "domainMetadata",
    "checkpointMetadata",
    "sidecar",
];
/// The reader features that are supported, or that do not affect statistics.
const KNOWN_FEATURES: [&str; 11] = [
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "typeWidening",
    "typeWidening-preview",
    "variantType",
    "variantType-preview",
    "variantShredding",
    "variantShredding-preview",
];

#[derive(Deserialize)]
pub struct Action {
    pub add: Option<DataFile>,
    pub remove: Option<DataFile>,
    #[serde(rename = "metaData")]
    pub metadata: Option<Metadata>,
    pub protocol: Option<Protocol>,
    pub sidecar: Option<DataFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataFile {
    pub path: String,
    size: Option<u64>,
    partition_values: Option<BTreeMap<String, Option<String>>>,
    deletion_vector: Option<DeletionVector>,
    /// The file's statistics, as JSON within a string.
    stats: Option<String>,
    #[serde(rename = "stats_parsed")]
    stats_parsed: Option<Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeletionVector {
    storage_type: String,
    path_or_inline_dv: String,
    offset: Option<u64>,
    cardinality: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub name: Option<String>,
    schema_string: String,
    #[serde(default)]
    pub partition_columns: Vec<String>,
    configuration: Option<BTreeMap<String, Option<String>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    min_reader_version: Option<u32>,
    reader_features: Option<Vec<String>>,
}

impl DataFile {
    /// A file with another deletion vector counts as another file.
    pub fn key(&self) -> u128 {
        let vector = self.deletion_vector.as_ref().map(|it| (&it.storage_type, &it.path_or_inline_dv, it.offset));
        xxh3_128(format!("{} {vector:?}", self.path).as_bytes())
    }

    pub fn add_to(self, totals: &mut TableTotals) {
        let stats =
            self.stats.and_then(|text| serde_json::from_str(&text).ok()).or(self.stats_parsed).unwrap_or_default();
        let deleted = self.deletion_vector.map_or(0, |vector| vector.cardinality);
        let rows = stats["numRecords"].as_u64().map(|rows| rows.saturating_sub(deleted) as f64);
        let counted = stats["nullCount"].as_object().into_iter().flatten();
        let columns = counted.map(|(name, nulls)| {
            let bounds = value(&stats["minValues"][name]).zip(value(&stats["maxValues"][name]));
            (name.as_str(), FileColumn { nulls: nulls.as_f64(), bounds, ..FileColumn::default() })
        });
        let partition = self.partition_values.iter().flatten().map(|(name, value)| (name.as_str(), value.as_deref()));
        totals.add_file(Bytes(self.size.unwrap_or_default() as f64), rows, columns, partition);
    }
}

fn value(json: &Json) -> Option<Value> {
    match json {
        Json::Number(number) => number.as_i64().map(Value::Int).or(number.as_f64().map(Value::Float)),
        // Dates and times come in ISO form, which sorts as they do.
        Json::String(text) => Some(Value::Text(text.as_str().into())),
        _ => None,
    }
}

impl Metadata {
    /// The table's fields, each with the physical name that statistics and partition values use. `None` if the schema is broken.
    pub fn fields(&self) -> Option<Vec<(Field, String)>> {
        let mode = self.configuration.as_ref().and_then(|it| it.get("delta.columnMapping.mode")?.as_deref());
        let schema: Json = serde_json::from_str(&self.schema_string).ok()?;
        let entry = |json: &Json| {
            let field = field(json)?;
            let mapped = json["metadata"]["delta.columnMapping.physicalName"].as_str();
            let key = mapped.filter(|_| mode.is_some_and(|mode| mode != "none")).unwrap_or(&field.name).to_owned();
            Some((field, key))
        };
        schema["fields"].as_array()?.iter().map(entry).collect()
    }
}

fn field(json: &Json) -> Option<Field> {
    Some(Field { name: json["name"].as_str()?.to_owned(), data_type: data_type(&json["type"])? })
}

fn data_type(json: &Json) -> Option<DataType> {
    Some(match (json.as_str(), json["type"].as_str()) {
        (Some(name), _) => DataType::parse(name).unwrap_or(DataType::Unknown),
        (_, Some("array")) => DataType::Array(data_type(&json["elementType"])?.into()),
        (_, Some("map")) => DataType::Map(data_type(&json["keyType"])?.into(), data_type(&json["valueType"])?.into()),
        (_, Some("struct")) => DataType::Struct(json["fields"].as_array()?.iter().map(field).collect::<Option<_>>()?),
        _ => DataType::Unknown,
    })
}

impl Protocol {
    pub fn unknown_features(&self) -> Vec<String> {
        let version = self.min_reader_version.filter(|version| *version > 3).map(|it| format!("reader version {it}"));
        let features = self.reader_features.iter().flatten().filter(|name| !KNOWN_FEATURES.contains(&name.as_str()));
        version.into_iter().chain(features.cloned()).collect()
    }
}
