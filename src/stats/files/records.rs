//! A file's rows as JSON objects, for files that hold a log and not a table.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use arrow_array::Array;
use serde_json::Value as Json;

use super::{Sink, TextOptions};
use crate::cancel::Cancel;
use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::stats::cells::Cells;
use crate::stats::{DataType, Field, Value};

/// Visits every row, in any order, with the fields that are not null.
pub fn read_records(
    path: &Path,
    limits: Limits,
    cancel: &Cancel,
    visit: impl FnMut(Json) -> Result<(), Refusal> + Send,
) -> Result<(), Refusal> {
    let state = Mutex::new(Ok(visit));
    let start = |fields: &[Field], _| Records { fields: fields.to_vec(), state: &state };
    super::read(path, &TextOptions::default(), &BTreeMap::new(), limits, cancel, start)?;
    state.into_inner().unwrap_or_else(PoisonError::into_inner).map(drop)
}

struct Records<'a, F> {
    fields: Vec<Field>,
    /// The visitor, until it fails.
    state: &'a Mutex<Result<F, Refusal>>,
}

impl<F: FnMut(Json) -> Result<(), Refusal> + Send> Sink for Records<'_, F> {
    fn add(&self, _: u64, batch: &[Cells]) {
        for row in 0..batch.first().map_or(0, Cells::rows) {
            let record = object(&self.fields, batch, row);
            let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
            let Ok(visit) = &mut *state else { return };
            if let Err(refusal) = visit(record) {
                *state = Err(refusal);
            }
        }
    }
}

fn object(fields: &[Field], columns: &[Cells], row: usize) -> Json {
    let entries = fields.iter().zip(columns).map(|(field, cells)| (&field.name, json(cells, &field.data_type, row)));
    entries.filter(|(_, value)| !value.is_null()).collect()
}

fn json(cells: &Cells, data_type: &DataType, row: usize) -> Json {
    match (cells, data_type) {
        (Cells::Texts(texts), _) if texts.is_valid(row) => texts.value(row).into(),
        (Cells::Structs { is_present, fields: columns }, DataType::Struct(fields)) if is_present[row] => {
            object(fields, columns, row)
        }
        (Cells::Lists { rows, items }, DataType::Array(item)) => {
            rows[row].clone().map_or(Json::Null, |range| range.map(|at| json(items, item, at)).collect())
        }
        (Cells::Lists { rows, items }, DataType::Map(_, value)) => match (&rows[row], &**items) {
            (Some(range), Cells::Structs { fields: pair, .. }) => {
                range.clone().map(|at| (pair[0].value(at).to_string(), json(&pair[1], value, at))).collect()
            }
            _ => Json::Null,
        },
        _ => match cells.value(row) {
            Value::Null | Value::Nested(_) => Json::Null,
            Value::Bool(truth) => truth.into(),
            Value::Int(number) => number.into(),
            Value::Float(number) => number.into(),
            time @ Value::Timestamp(_) => format!("{time}Z").replace(' ', "T").into(),
            other => other.to_string().into(),
        },
    }
}
