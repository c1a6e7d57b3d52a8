//! JSON Lines, objects that span several lines, one array of objects, and the documents that hold a table.

mod document;
mod shape;
mod tape;

use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::{ArrayRef, NullArray, StringArray};
use arrow_json::ReaderBuilder;
use arrow_json::reader::{ArrayDecoder, Tape, TapeElement};
use arrow_schema::{ArrowError, DataType as Arrow, Field, FieldRef, Schema};

pub use self::document::{DELTA_LOG, not_a_table};
use self::document::{MAX_LINES_BYTES, Rows};
use self::shape::{Members, Shape};
use self::tape::{Json, Records};
use super::column_types::Syntax;
use super::text::{Batch, MAX_RECORD_BYTES, Text, record_too_long};
use super::{Detected, Reader, TableFile, check_values, check_width};
use crate::stats::spark_field;
use crate::types::DEEPEST_TYPE;
use crate::types::refusal::Refusal;

const BATCH_ROWS: usize = 1024;
/// Every object takes a cell for each key that any other has. A batch has about this many cells.
const BATCH_CELLS: usize = 1 << 18;
const MAX_ROW_CELLS: usize = 1 << 24;
const MAX_DOCUMENT_BYTES: usize = 32 << 20;

pub fn starts_like_json(text: &str) -> bool {
    let text = text.trim_start();
    let inner = text.strip_prefix('[').map_or(text, str::trim_start);
    let has_broken_start = text.lines().nth(1).is_some_and(|line| line.starts_with("{\"") && line.ends_with('}'));
    // SQL Server's exports start `[id],[name]`.
    has_broken_start
        || inner.starts_with('{')
        || text.starts_with("//")
        || text.starts_with('[') && !inner.starts_with(char::is_alphabetic)
}

/// What a first pass has found.
#[derive(Default)]
struct Outline {
    columns: Members,
    rows: u64,
    /// In any one row.
    max_objects: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn open_json(&self, mut text: Text, size: u64) -> Result<TableFile<'a>, Refusal> {
        let mut detected = Detected::new("json");
        if let Some(Rows { lines, layout }) = document_rows(&text)? {
            if lines.len() > MAX_LINES_BYTES {
                return Err(record_too_long(MAX_LINES_BYTES, 1, "write one row on each line"));
            }
            detected.note(format!("the file is read as {layout}"));
            text = Text::InMemory(lines.into_bytes().into());
        }
        let Outline { mut columns, rows, max_objects } = self.outline(&text)?;
        let leaves: usize = columns.values().map(Shape::leaves).sum();
        check_width(leaves, self.limits)?;
        check_values(rows.saturating_mul(leaves as u64), size)?;
        let row_cells = leaves + max_objects.saturating_mul(columns.values().map(Shape::repeated_leaves).sum());
        if row_cells > MAX_ROW_CELLS {
            let message = "the file's arrays hold too many objects with too many different keys";
            return Err(Refusal::too_large("file_too_complex", message));
        }
        columns.iter_mut().filter(|(key, _)| self.is_text(key)).for_each(|(_, shape)| *shape = Shape::Text);
        let schema = Arc::new(Schema::new(columns.iter().map(|(key, shape)| shape.field(key)).collect::<Vec<_>>()));
        let fields = schema.fields().iter().map(spark_field).collect();
        let batch_rows = (BATCH_CELLS / row_cells).clamp(1, BATCH_ROWS);
        self.with_types(fields, Syntax::Json, detected, move || {
            let builder = ReaderBuilder::new(Arc::clone(&schema));
            let mut records = Records::new(&text, builder, Arc::new(decode), batch_rows, MAX_RECORD_BYTES)?;
            let mut rows = 0;
            Ok(std::iter::from_fn(move || records.next_batch().transpose()).map(move |batch| {
                let ((batch, lines), first_row) = (batch?, rows);
                rows += lines.len() as u64;
                Ok(Batch { first_row, columns: batch.columns().to_vec(), lines })
            }))
        })
    }

    fn outline(&self, text: &Text) -> Result<Outline, Refusal> {
        let (outline, limits) = (Arc::new(Mutex::new(Outline::default())), self.limits);
        let shared = Arc::clone(&outline);
        let mut records = visiting(text, BATCH_ROWS, MAX_RECORD_BYTES, move |row, objects| {
            let mut outline = shared.lock().unwrap_or_else(PoisonError::into_inner);
            (outline.rows, outline.max_objects) = (outline.rows + 1, outline.max_objects.max(objects));
            check_width(row.entries().count().max(1), limits)?;
            shape::add_members(&mut outline.columns, row);
            Ok(())
        })?;
        let outline = || outline.lock().unwrap_or_else(PoisonError::into_inner);
        while records.next_batch()?.is_some() {
            check_width(outline().columns.values().map(Shape::leaves).sum::<usize>().max(1), limits)?;
        }
        Ok(std::mem::take(&mut outline()))
    }
}

/// The table in a text that is one object, unless that object is a row.
fn document_rows(text: &Text) -> Result<Option<Rows>, Refusal> {
    let mut records = visiting(text, 1, MAX_DOCUMENT_BYTES, |_, _| Ok(()))?;
    let Some((_, lines)) = records.next_batch()? else { return Ok(None) };
    let last_line = records.line;
    if records.is_in_array.is_some() || records.find_record()? {
        return Ok(None);
    }
    // The reader adds one line end to the text.
    let (is_indented, has_line_end) = (last_line > lines[0], records.line > last_line + 1);
    let found = Arc::new(Mutex::new(None));
    let shared = Arc::clone(&found);
    let visit = move |root: Json, _| {
        let rows = document::rows_of(root, has_line_end && !is_indented, is_indented)?;
        *shared.lock().unwrap_or_else(PoisonError::into_inner) = rows;
        Ok(())
    };
    visiting(text, 1, MAX_DOCUMENT_BYTES, visit)?.next_batch()?;
    Ok(found.lock().unwrap_or_else(PoisonError::into_inner).take())
}

/// Records that make no columns, but are shown to `visit`, each with the number of objects in it.
fn visiting(
    text: &Text,
    batch_rows: usize,
    max_record_bytes: usize,
    visit: impl Fn(Json, usize) -> Result<(), Refusal> + Send + Sync + 'static,
) -> Result<Records, Refusal> {
    let checked_visit = move |row: Json| match row.depth_and_objects() {
        (depth, _) if depth > DEEPEST_TYPE + 1 => {
            Err(Refusal::too_large("file_too_complex", format!("a record is nested more than {DEEPEST_TYPE} deep")))
        }
        (_, objects) => visit(row, objects),
    };
    let decode = move |_: &FieldRef, _: &mut dyn ArrayDecoder, tape: &Tape, places: &[u32]| {
        let visited = places.iter().try_for_each(|&at| checked_visit(Json { tape, at }));
        visited.map_err(|refusal| ArrowError::ExternalError(Box::new(refusal)))?;
        Ok(Arc::new(NullArray::new(places.len())) as ArrayRef)
    };
    let builder = ReaderBuilder::new_with_field(Field::new("", Arrow::Null, true));
    Records::new(text, builder, Arc::new(decode), batch_rows, max_record_bytes)
}

/// As the library decodes, but a text column takes any value as its JSON, and `NaN` is null.
fn decode(
    field: &FieldRef,
    builtin: &mut dyn ArrayDecoder,
    tape: &Tape,
    places: &[u32],
) -> Result<ArrayRef, ArrowError> {
    /// Every tape starts with a null.
    const NULL_PLACE: u32 = 0;
    let values = places.iter().map(|&at| Some(Json { tape, at }).filter(|value| value.token() != TapeElement::Null));
    if *field.data_type() == Arrow::Utf8 {
        return Ok(Arc::new(values.map(|value| value.map(Json::text)).collect::<StringArray>()));
    }
    builtin.decode(tape, &values.map(|value| value.map_or(NULL_PLACE, |value| value.at)).collect::<Vec<_>>())
}
