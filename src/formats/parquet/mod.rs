//! Parquet, read a row group at a time on each thread.

mod footer;
mod outline;
mod pages;
mod records;
mod thrift;

use std::fmt::Display;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_schema::{DataType as Arrow, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type as Physical;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use self::footer::{BATCH_ROWS, batch_rows, codec, layout, reading_bytes, row_bytes, rows_of, values_in};
pub use self::outline::read_footer;
use self::pages::Pages;
pub use self::records::read_records;
use super::{Detected, Sink, Source, TableFile, check_values, check_width, distinct_names, parallel};
use crate::stats::spark_field;
use crate::types::cancel::Cancel;
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;
use crate::types::units::Bytes;
use crate::types::{DEEPEST_TYPE, Field};

const MAGIC: &[u8] = b"PAR1";

const MAX_FOOTER_BYTES: u64 = 64 << 20;
const MAX_ROW_BYTES: u64 = 256 << 20;

/// Fewer threads read a file whose rows are so wide that their pages and batches would pass this.
const READING_BYTES: u64 = 256 << 20;

/// A CSV header may start with the same four letters.
pub fn starts_like_parquet(head: &[u8]) -> bool {
    head.strip_prefix(MAGIC).is_some_and(|rest| !matches!(rest, [b',' | b';' | b'|' | b'\t', ..]))
}

pub(super) fn open(source: Source, limits: Limits, cancel: &Cancel) -> Result<TableFile<'_>, Refusal> {
    let metadata = guarded(|| decode_footer(&footer_bytes(&source)?, limits))?;
    let file = metadata.metadata();
    check_values(values_in(file), source.size())?;
    limits.check_unpacked_bytes(footer::unpacked_bytes(file))?;
    if file.row_groups().iter().any(|group| row_bytes(group) > MAX_ROW_BYTES) {
        return Err(Refusal::too_large(
            "file_too_complex",
            format!("a row takes over {}", Bytes(MAX_ROW_BYTES as f64)),
        ));
    }

    let mut fields: Vec<Field> = metadata.schema().fields().iter().map(spark_field).collect();
    let mut detected = Detected { compression: codec(file), ..Detected::new("parquet") };
    distinct_names(fields.iter_mut().map(|field| &mut field.name), &mut detected);
    let (rows, size, layout) = (file.row_groups().iter().map(rows_of).sum(), source.size(), Some(layout(file)));

    let per_thread = file.row_groups().iter().map(reading_bytes).max().unwrap_or(0).max(1);
    let threads = parallel::cores().min((READING_BYTES / per_thread).max(1) as usize);
    let read = move |sink: Sink| {
        parallel::try_each(pieces(metadata.metadata(), threads).into_iter().map(Ok), threads, |piece| {
            guarded(|| read_piece(&source, &metadata, &piece, sink, cancel))
        })
    };
    Ok(TableFile { fields, rows, size, layout, detected, read: Box::new(read) })
}

/// Some rows of a row group.
struct Piece {
    group: usize,
    rows: Range<u64>,
    /// The number of the group's first row in the file.
    group_start: u64,
}

/// The row groups, cut up only if they are too few to keep the threads busy.
fn pieces(file: &ParquetMetaData, threads: usize) -> Vec<Piece> {
    let cuts = threads.div_ceil(file.num_row_groups().max(1)) as u64;
    let (mut pieces, mut group_start) = (Vec::new(), 0);
    for (group, rows) in file.row_groups().iter().map(rows_of).enumerate() {
        let length = rows.div_ceil(cuts).max(4 * BATCH_ROWS);
        let starts = (0..rows).step_by(length as usize);
        pieces.extend(starts.map(|start| Piece { group, rows: start..rows.min(start + length), group_start }));
        group_start += rows;
    }
    pieces
}

fn read_piece(
    source: &Source,
    metadata: &ArrowReaderMetadata,
    piece: &Piece,
    sink: Sink,
    cancel: &Cancel,
) -> Result<(), Refusal> {
    let group = metadata.metadata().row_group(piece.group);
    let damaged = |cause: &dyn Display| corrupt(format_args!("row group {}: {cause}", piece.group + 1));
    let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(Pages::new(source, group), metadata.clone())
        .with_row_groups(vec![piece.group])
        .with_batch_size(batch_rows(group) as usize);
    if piece.rows != (0..rows_of(group)) {
        builder =
            builder.with_offset(piece.rows.start as usize).with_limit((piece.rows.end - piece.rows.start) as usize);
    }
    let mut row = piece.rows.start;
    for batch in builder.build().map_err(|error| damaged(&error))? {
        cancel.check()?;
        let batch = batch.map_err(|error| damaged(&error))?;
        sink(piece.group_start + row, batch.columns())?;
        row += batch.num_rows() as u64;
        if row > piece.rows.end {
            break;
        }
    }
    if row == piece.rows.end { Ok(()) } else { Err(damaged(&"its pages and the footer disagree on its rows")) }
}

fn footer_bytes(source: &Source) -> Result<Vec<u8>, Refusal> {
    let ending = source.read_at(source.size().saturating_sub(8), 8).ok().filter(|ending| ending.ends_with(MAGIC));
    let ending = ending.ok_or_else(|| corrupt("it starts as Parquet does, but the footer at its end is missing"))?;
    let length = u64::from(u32::from_le_bytes([ending[0], ending[1], ending[2], ending[3]]));
    let start = source.size().checked_sub(length + 8).ok_or_else(|| corrupt("its footer is longer than the file"))?;
    if length > MAX_FOOTER_BYTES {
        let fault = format!("the Parquet footer is over {}", Bytes(MAX_FOOTER_BYTES as f64));
        return Err(Refusal::too_large("file_too_complex", format!("{fault}; write larger row groups, or more files")));
    }
    source.read_at(start, length as usize).map_err(corrupt)
}

fn decode_footer(footer: &[u8], limits: Limits) -> Result<ArrowReaderMetadata, Refusal> {
    // The decoder recurses over the schema. A list or a map takes two of its levels.
    if thrift::schema_depth(footer).ok_or_else(|| corrupt("its footer is garbled"))? > 2 * DEEPEST_TYPE + 1 {
        return Err(Refusal::too_large(
            "file_too_complex",
            format!("a column is nested more than {DEEPEST_TYPE} deep"),
        ));
    }
    let file = Arc::new(ParquetMetaDataReader::decode_metadata(footer).map_err(corrupt)?);
    let leaves = file.file_metadata().schema_descr().columns();
    check_width(leaves.len(), limits)?;
    // Spark goes by Parquet's own schema, not by the Arrow schema that some writers embed.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = ArrowReaderMetadata::try_new(file.clone(), options.clone()).map_err(corrupt)?;
    let mut is_int96 = leaves.iter().map(|leaf| leaf.physical_type() == Physical::INT96);
    let fields = plain.schema().fields().iter().map(|field| preferred(field, &mut || is_int96.next() == Some(true)));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    ArrowReaderMetadata::try_new(file, options.with_schema(schema)).map_err(corrupt)
}

/// The type to ask the reader for. Views share a dictionary's text, not copy it, and INT96 times overflow nanoseconds.
fn preferred(field: &FieldRef, next_leaf_is_int96: &mut impl FnMut() -> bool) -> FieldRef {
    let data_type = match field.data_type() {
        Arrow::List(item) => Arrow::List(preferred(item, next_leaf_is_int96)),
        Arrow::Map(entry, sorted) => Arrow::Map(preferred(entry, next_leaf_is_int96), *sorted),
        Arrow::Struct(fields) => {
            Arrow::Struct(fields.iter().map(|field| preferred(field, next_leaf_is_int96)).collect())
        }
        _ if next_leaf_is_int96() => Arrow::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
        // Arrow can print a time in a named zone only with a database of zones.
        Arrow::Timestamp(unit, Some(_)) => Arrow::Timestamp(*unit, Some("+00:00".into())),
        Arrow::Utf8 => Arrow::Utf8View,
        Arrow::Binary => Arrow::BinaryView,
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// The decoder trusts parts of a file that damage can reach, and then panics.
fn guarded<T>(decode: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(corrupt("its data contradicts its own description")))
}

fn corrupt(cause: impl Display) -> Refusal {
    Refusal::unreadable(
        "unreadable_file",
        format!("the Parquet file is damaged or cut short: {:.300}", cause.to_string()),
    )
}
