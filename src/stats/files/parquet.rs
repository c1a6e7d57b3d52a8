//! Parquet, read a row group at a time on each thread.

use std::fmt::Display;
use std::fs::File;
use std::io::{Chain, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::Schema;
use bytes::Bytes as Buffer;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type as Physical;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::{ChunkReader, Length};

use super::footer::{BATCH_ROWS, batch_rows, codec, layout, reading_bytes, rows_of, values_in};
use super::{Detected, Request, Scanned, Sink, arrow, check_values, check_width, distinct_names, parallel};
use crate::refusal::Refusal;
use crate::stats::Field;
use crate::stats::type_name::DEEPEST_TYPE;
use crate::units::Bytes;

const MAGIC: &[u8] = b"PAR1";

const LARGEST_FOOTER: u64 = 64 << 20;
/// Unpacked. Writers aim at 1 MiB, and DuckDB at up to 100 MiB.
const LARGEST_PAGE: u64 = 256 << 20;

/// Fewer threads read a file whose rows are so wide that their pages and batches would pass this.
const READING_BYTES: u64 = 256 << 20;

/// A CSV header may start with the same four letters.
pub fn starts_like_parquet(head: &[u8]) -> bool {
    head.strip_prefix(MAGIC).is_some_and(|rest| !matches!(rest, [b',' | b';' | b'|' | b'\t', ..]))
}

pub fn read<S: Sink>(request: &Request, start: impl Fn(&[Field], Option<u64>) -> S) -> Result<Scanned<S>, Refusal> {
    let source = Source { path: request.path.to_owned(), size: request.size };
    source.check_ending()?;
    let metadata = guarded(|| load_metadata(&source))?;
    let file = metadata.metadata();
    check_values(values_in(file), request.size)?;

    let mut fields: Vec<Field> = metadata.schema().fields().iter().map(arrow::spark_field).collect();
    let mut detected = Detected { compression: codec(file), ..Detected::new("parquet") };
    distinct_names(fields.iter_mut().map(|field| &mut field.name), &mut detected);
    let sink = start(&fields, Some(file.row_groups().iter().map(rows_of).sum()));

    let per_thread = file.row_groups().iter().map(reading_bytes).max().unwrap_or(0).max(1);
    let threads = parallel::cores().min((READING_BYTES / per_thread).max(1) as usize);
    parallel::try_each(pieces(file, threads).into_iter().map(Ok), threads, |piece| {
        guarded(|| read_piece(&source, &metadata, &piece, &sink, request))
    })?;
    Ok(Scanned { sink, detected, size: request.size, layout: Some(layout(file)) })
}

/// Some rows of a row group.
struct Piece {
    group: usize,
    rows: Range<u64>,
    /// In the file, of the group's first row.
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
    sink: &impl Sink,
    request: &Request,
) -> Result<(), Refusal> {
    let group = metadata.metadata().row_group(piece.group);
    let damaged = |cause: &dyn Display| corrupt(format_args!("row group {}: {cause}", piece.group + 1));
    let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(source.clone(), metadata.clone())
        .with_row_groups(vec![piece.group])
        .with_batch_size(batch_rows(group) as usize);
    if piece.rows != (0..rows_of(group)) {
        builder =
            builder.with_offset(piece.rows.start as usize).with_limit((piece.rows.end - piece.rows.start) as usize);
    }
    let mut row = piece.rows.start;
    for batch in builder.build().map_err(|error| damaged(&error))? {
        request.cancel.check()?;
        let batch = batch.map_err(|error| damaged(&error))?;
        let cells: Result<Vec<_>, _> = batch.columns().iter().map(arrow::cells).collect();
        sink.add(piece.group_start + row, &cells.map_err(|error| damaged(&error))?);
        row += batch.num_rows() as u64;
        if row > piece.rows.end {
            break;
        }
    }
    if row == piece.rows.end { Ok(()) } else { Err(damaged(&"its pages and the footer disagree on its rows")) }
}

fn load_metadata(source: &Source) -> Result<ArrowReaderMetadata, Refusal> {
    // Spark goes by Parquet's own schema, not by the Arrow schema that some writers embed.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);

    let plain = ArrowReaderMetadata::load(source, options.clone()).map_err(corrupt)?;
    let leaves = plain.parquet_schema().columns();
    check_width(leaves.len())?;
    // A list or a map takes two levels of a path.
    if leaves.iter().any(|leaf| leaf.path().parts().len() > 2 * DEEPEST_TYPE + 1) {
        return Err(Refusal::too_large(
            "file_too_complex",
            format!("a column is nested more than {DEEPEST_TYPE} deep"),
        ));
    }
    let mut is_int96 = leaves.iter().map(|leaf| leaf.physical_type() == Physical::INT96);
    let fields =
        plain.schema().fields().iter().map(|field| arrow::preferred(field, &mut || is_int96.next() == Some(true)));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    ArrowReaderMetadata::try_new(plain.metadata().clone(), options.with_schema(schema)).map_err(corrupt)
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

/// The file, opened anew for each read: clones of a `File` share one position, so threads cannot share them.
#[derive(Clone)]
struct Source {
    path: PathBuf,
    size: u64,
}

impl Source {
    fn check_ending(&self) -> Result<(), Refusal> {
        let ending = self.get_bytes(self.size.saturating_sub(8), 8).map_err(corrupt)?;
        let footer = u32::from_le_bytes([ending[0], ending[1], ending[2], ending[3]]);
        if !ending.ends_with(MAGIC) {
            return Err(corrupt("it starts as Parquet does, but the footer at its end is missing"));
        }
        if u64::from(footer) > LARGEST_FOOTER && u64::from(footer) < self.size {
            let fault = format!("the Parquet footer is over {}", Bytes(LARGEST_FOOTER as f64));
            return Err(Refusal::too_large(
                "file_too_complex",
                format!("{fault}; write larger row groups, or more files"),
            ));
        }
        Ok(())
    }
}

fn open_at(path: &Path, start: u64) -> std::io::Result<File> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    Ok(file)
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Source {
    type T = Chain<Cursor<Vec<u8>>, std::io::BufReader<File>>;

    /// The decoder reads each page's header through this, and would unpack a page of any size.
    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let mut reader = std::io::BufReader::with_capacity(1024, open_at(&self.path, start)?);
        let mut header = Vec::new();
        reader.by_ref().take(8).read_to_end(&mut header)?;
        if start + 8 < self.size && unpacked_page_size(&header) > Some(LARGEST_PAGE) {
            return Err(ParquetError::General(format!("a page unpacks to over {}", Bytes(LARGEST_PAGE as f64))));
        }
        Ok(Cursor::new(header).chain(reader))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Buffer, ParquetError> {
        if start.saturating_add(length as u64) > self.size || length as u64 > LARGEST_PAGE {
            return Err(ParquetError::EOF(format!("{length} bytes cannot be read at offset {start}")));
        }
        let mut bytes = Vec::with_capacity(length);
        open_at(&self.path, start)?.take(length as u64).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// A page header starts with two 32-bit fields in Thrift's compact form: the page's type, and this size.
fn unpacked_page_size(header: &[u8]) -> Option<u64> {
    const NEXT_FIELD_IS_I32: u8 = 0x15;
    let [NEXT_FIELD_IS_I32, _, NEXT_FIELD_IS_I32, size @ ..] = header else { return None };
    let (zigzag, _) = postcard::take_from_bytes::<u64>(size).ok()?;
    Some(zigzag / 2)
}
