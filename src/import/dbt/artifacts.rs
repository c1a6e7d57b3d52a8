//! The parts of dbt's files that an import needs, in every version of their schemas. Other fields are passed over.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value as Json;

use crate::api::table::DeclaredTable;
use crate::import::tally::column_of;
use crate::stats::{DataType, TableName};
use crate::units::{Bytes, Rows};

#[derive(Deserialize)]
pub struct Artifact {
    #[serde(default)]
    pub metadata: Metadata,
}

#[derive(Default, Deserialize)]
pub struct Metadata {
    /// Such as `https://schemas.getdbt.com/dbt/manifest/v12.json`.
    pub dbt_schema_version: Option<String>,
    pub adapter_type: Option<String>,
    pub project_name: Option<String>,
    pub invocation_id: Option<String>,
    pub generated_at: Option<String>,
}

#[derive(Deserialize)]
pub struct Manifest {
    pub metadata: Metadata,
    pub nodes: BTreeMap<String, Node>,
    #[serde(default)]
    pub sources: BTreeMap<String, Node>,
}

#[derive(Deserialize)]
pub struct Node {
    pub resource_type: String,
    pub name: String,
    pub package_name: Option<String>,
    pub root_path: Option<String>,
    pub original_file_path: Option<String>,
    pub language: Option<String>,
    database: Option<String>,
    schema: Option<String>,
    alias: Option<String>,
    identifier: Option<String>,
    relation_name: Option<String>,
    /// Up to v6, and from v7.
    pub compiled_sql: Option<String>,
    pub compiled_code: Option<String>,
    #[serde(default)]
    pub config: Config,
    #[serde(default)]
    pub depends_on: DependsOn,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub enabled: Option<bool>,
    pub materialized: Option<String>,
    pub incremental_strategy: Option<String>,
    pub unique_key: Json,
    pub partition_by: Json,
}

#[derive(Default, Deserialize)]
pub struct DependsOn {
    #[serde(default)]
    pub nodes: Vec<String>,
}

impl Node {
    pub fn is_materialized_as(&self, kind: &str) -> bool {
        self.config.materialized.as_deref() == Some(kind)
    }

    /// Its table or view, as compiled SQL names it.
    pub fn relation(&self) -> Option<TableName> {
        let name = self.identifier.as_ref().or(self.alias.as_ref()).unwrap_or(&self.name);
        let stated =
            self.relation_name.as_ref().and_then(|it| TableName::parse(&it.replace(['"', '`', '[', ']'], "")).ok());
        stated.or_else(|| relation(self.database.as_deref(), self.schema.as_deref(), name))
    }
}

/// Spark's `database` is null, or repeats the schema.
fn relation(database: Option<&str>, schema: Option<&str>, name: &str) -> Option<TableName> {
    let parts = [database.filter(|_| database != schema), schema, Some(name)];
    TableName::parse(&parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".")).ok()
}

#[derive(Deserialize)]
pub struct Catalog {
    #[serde(default)]
    pub nodes: BTreeMap<String, Relation>,
    #[serde(default)]
    pub sources: BTreeMap<String, Relation>,
}

#[derive(Deserialize)]
pub struct Relation {
    metadata: RelationName,
    #[serde(default)]
    columns: BTreeMap<String, Column>,
    #[serde(default)]
    stats: BTreeMap<String, Statistic>,
}

#[derive(Deserialize)]
struct RelationName {
    database: Option<String>,
    schema: Option<String>,
    name: String,
}

#[derive(Deserialize)]
struct Column {
    #[serde(rename = "type")]
    data_type: Option<String>,
    index: Option<f64>,
}

#[derive(Deserialize)]
struct Statistic {
    #[serde(default)]
    value: Json,
}

impl Relation {
    pub fn name(&self) -> Option<TableName> {
        relation(self.metadata.database.as_deref(), self.metadata.schema.as_deref(), &self.metadata.name)
    }

    pub fn table(&self) -> DeclaredTable {
        let figure = |ids: &[&str]| {
            let value = &ids.iter().find_map(|id| self.stats.get(*id))?.value;
            value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|it| (0.0..1e18).contains(it))
        };
        // BigQuery also lists the fields of a struct, by their paths.
        let mut columns: Vec<_> = self.columns.iter().filter(|(name, _)| !name.contains('.')).collect();
        columns.sort_by(|(_, a), (_, b)| a.index.unwrap_or_default().total_cmp(&b.index.unwrap_or_default()));
        let columns = columns
            .into_iter()
            .map(|(name, it)| column_of(name, spark_type(it.data_type.as_deref().unwrap_or_default())));
        let table = DeclaredTable {
            rows: figure(&["rows", "num_rows", "row_count"]).map(Rows),
            // Redshift's `size` is in blocks of 1 MiB.
            size_bytes: figure(&["bytes", "num_bytes"])
                .map(Bytes)
                .or(figure(&["size"]).map(|blocks| Bytes::MIB * blocks)),
            columns: Some(columns.collect::<Vec<_>>()).filter(|columns| !columns.is_empty()),
            ..DeclaredTable::default()
        };
        if table.to_table().is_ok() { table } else { DeclaredTable { columns: None, ..table } }
    }
}

/// Of a warehouse's type. One that Spark has nothing like goes with every other.
fn spark_type(name: &str) -> DataType {
    match name.to_lowercase().as_str() {
        "number" | "numeric" | "bignumeric" => DataType::Double,
        "hugeint" => DataType::Long,
        "timestamp_tz" => DataType::Timestamp,
        name => DataType::parse(&name.replacen("number(", "decimal(", 1)).unwrap_or(DataType::Unknown),
    }
}

#[derive(Deserialize)]
pub struct RunResults {
    pub metadata: Metadata,
    pub results: Vec<RunResult>,
    #[serde(default)]
    pub args: Arguments,
}

#[derive(Default, Deserialize)]
pub struct Arguments {
    /// The command.
    pub which: Option<String>,
    /// `--empty` and `--sample` build models from none or few of their rows.
    pub empty: Option<bool>,
    pub sample: Option<Json>,
}

#[derive(Deserialize)]
pub struct RunResult {
    pub unique_id: String,
    pub status: String,
    pub execution_time: Option<f64>,
    #[serde(default)]
    pub adapter_response: Json,
}
