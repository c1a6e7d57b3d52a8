//! The parameters and the answer of an upload.

use serde::{Deserialize, Serialize};
use utoipa::openapi::{Ref, RefOr, Schema};
use utoipa::{IntoParams, PartialSchema, ToSchema};

use super::json::{Count, repeated, spelled};
use super::table::DeclaredTable;
use crate::formats::{DateOrder, DecimalMark, Detected, TextOptions, Upload};
use crate::stats::Redaction;
use crate::types::refusal::Refusal;
use crate::types::units::{Bytes, Rows};

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct UploadParameters {
    /// A column that the file lacks, and its value, as in a folder's name: `day=2025-01-15`. Repeat it, or join
    /// several with `/`.
    #[serde(default, deserialize_with = "repeated")]
    #[param(required = false)]
    partition: Vec<String>,
    /// Says that the file is only a sample of this many rows.
    #[serde(default, deserialize_with = "spelled")]
    #[param(inline)]
    total_rows: Option<Rows>,
    /// The size on disk of all that the file stands for, such as `1e9` or `10g`.
    #[serde(default, deserialize_with = "spelled")]
    #[param(inline)]
    size_bytes: Option<Bytes>,
    /// `false` keeps no rows and no value that fewer than 20 rows hold, at some cost in accuracy.
    #[serde(default, deserialize_with = "spelled")]
    #[param(default = true)]
    keep_sample: Option<bool>,
    /// Columns of which no value is stored, separated by commas.
    #[serde(default, deserialize_with = "repeated")]
    #[param(required = false)]
    withhold: Vec<String>,
    /// CSV: the character between fields, where it should not be detected.
    delimiter: Option<String>,
    /// Text: such as `utf-16le` or `windows-1252`, where it should not be detected.
    encoding: Option<String>,
    /// CSV: whether the first row names the columns, where that should not be detected.
    #[serde(default, deserialize_with = "spelled")]
    header: Option<bool>,
    /// CSV: the lines above the table, where they should not be detected.
    #[serde(default, deserialize_with = "spelled")]
    #[param(inline)]
    skip_rows: Option<Count>,
    /// CSV: the decimal mark, where it should not be detected.
    #[param(inline)]
    decimal: Option<DecimalMark>,
    /// Text: how to read `01/02/2025`, where it should not be detected.
    #[param(inline)]
    date_order: Option<DateOrder>,
    /// CSV: how null is spelled, where it should not be detected.
    null: Option<String>,
    /// CSV: columns that are text whatever they look like, separated by commas.
    #[serde(default, deserialize_with = "repeated")]
    #[param(required = false)]
    text_columns: Vec<String>,
}

impl UploadParameters {
    pub fn to_upload(&self) -> Result<Upload, Refusal> {
        Ok(Upload {
            partition: partition(&self.partition)?,
            total_rows: self.total_rows,
            size: self.size_bytes,
            redaction: Redaction::new(self.keep_sample.unwrap_or(true), names(&self.withhold)),
            text: TextOptions {
                delimiter: self.delimiter.clone(),
                encoding: self.encoding.clone(),
                header: self.header,
                skip_rows: self.skip_rows.map(|rows| rows.0 as usize),
                decimal: self.decimal,
                date_order: self.date_order,
                null: self.null.clone(),
                text_columns: names(&self.text_columns).map(str::to_owned).collect(),
            },
        })
    }
}

fn names(lists: &[String]) -> impl Iterator<Item = &str> {
    lists.iter().flat_map(|names| names.split(',')).map(str::trim)
}

fn partition(paths: &[String]) -> Result<Vec<(String, String)>, Refusal> {
    let mut columns: Vec<(String, String)> = Vec::new();
    for path in paths {
        let first = columns.len();
        for folder in path.trim_matches('/').split('/') {
            match (folder.split_once('='), columns[first..].last_mut()) {
                (Some((name, value)), _) if !name.is_empty() => columns.push((name.to_owned(), value.to_owned())),
                // The slash belonged to the value, as in `zone=Europe/Paris`.
                (None, Some((_, value))) => value.extend(["/", folder]),
                _ => {
                    let message = format!("`partition` must be like day=2025-01-15, not `{path}`");
                    return Err(Refusal::unreadable("invalid_parameter", message));
                }
            }
        }
    }
    Ok(columns)
}

/// The whole table after an upload.
#[derive(Serialize)]
pub struct UploadAnswer {
    #[serde(flatten)]
    pub table: DeclaredTable,
    /// Absent when an `Idempotency-Key` shows that it was added before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detected: Option<Detected>,
}

/// The derived `allOf` would forbid `detected`, since a table allows no further field.
impl PartialSchema for UploadAnswer {
    fn schema() -> RefOr<Schema> {
        let mut schema = DeclaredTable::schema();
        if let RefOr::T(Schema::Object(table)) = &mut schema {
            table.properties.insert("detected".to_owned(), Ref::from_schema_name(Detected::name()).into());
            table.description = Some("The whole table. `detected` is absent if the file was added before.".to_owned());
            table.examples.clear();
        }
        schema
    }
}

impl ToSchema for UploadAnswer {
    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        schemas.push((Detected::name().into(), Detected::schema()));
        Detected::schemas(schemas);
        DeclaredTable::schemas(schemas);
    }
}
