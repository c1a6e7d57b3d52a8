//! A Parquet file's rows as JSON objects, for files that hold a log and not a table.

use std::sync::{Mutex, PoisonError};

use arrow_array::RecordBatch;
use arrow_json::ArrayWriter;
use serde_json::Value as Json;

use super::corrupt;
use crate::formats::Source;
use crate::types::cancel::Cancel;
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;

/// Visits every row, in any order, with the fields that are not null.
pub fn read_records(
    source: Source,
    limits: Limits,
    cancel: &Cancel,
    visit: impl FnMut(Json) -> Result<(), Refusal> + Send,
) -> Result<(), Refusal> {
    let (file, visit) = (super::open(source, limits, cancel)?, Mutex::new(visit));
    (file.read)(&|_, columns| {
        let names = file.fields.iter().map(|field| &field.name);
        let batch = RecordBatch::try_from_iter(names.zip(columns.iter().cloned())).map_err(corrupt)?;
        let mut writer = ArrayWriter::new(Vec::new());
        writer.write(&batch).and_then(|()| writer.finish()).map_err(corrupt)?;
        let records: Vec<Json> = serde_json::from_slice(&writer.into_inner()).map_err(corrupt)?;
        records.into_iter().try_for_each(&mut *visit.lock().unwrap_or_else(PoisonError::into_inner))
    })
}
