//! Files go in, tables come out, and brute force over the same rows says what they should hold.

mod csv;
mod documents;
mod json;
mod merging;
mod parquet;
mod redaction;
mod summaries;

use std::io::Write;

use ::parquet::arrow::ArrowWriter;
use ::parquet::file::properties::WriterProperties;
use arrow_array::{ArrayRef, RecordBatch};

use super::{DataFile, Detected, Source, TextOptions, Upload, summarise};
use crate::stats::{Column, Sample, Summary, Table};
use crate::types::Value;
use crate::types::cancel::Cancel;
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;

fn read(file: impl AsRef<[u8]>, upload: &Upload, earlier: Option<&Summary>) -> Result<(Summary, Detected), Refusal> {
    read_all(&[(file.as_ref(), "")], upload, earlier, &Cancel::default())
}

/// Each file comes with the name of its partition's folder, or with none. They lie end to end, as a form's files do.
fn read_all(
    files: &[(impl AsRef<[u8]>, &str)],
    upload: &Upload,
    earlier: Option<&Summary>,
    cancel: &Cancel,
) -> Result<(Summary, Detected), Refusal> {
    let (mut spool, mut end) = (tempfile::NamedTempFile::new().unwrap(), 0);
    let files = files.iter().enumerate().map(|(index, (bytes, folder))| {
        spool.write_all(bytes.as_ref()).unwrap();
        end += bytes.as_ref().len() as u64;
        let source = Source::new(spool.path(), end - bytes.as_ref().len() as u64..end);
        let name = if files.len() > 1 { format!("part-{index}") } else { String::new() };
        DataFile { name, source, partition: super::partition_of(folder).into_iter().collect() }
    });
    summarise(&files.collect::<Vec<_>>(), upload, earlier, Limits::default(), cancel)
}

fn summary(file: impl AsRef<[u8]>) -> Summary {
    read(file, &Upload::default(), None).unwrap().0
}

fn table(file: impl AsRef<[u8]>) -> Table {
    summary(file).table()
}

fn table_with(file: impl AsRef<[u8]>, text: TextOptions) -> Table {
    read(file, &Upload { text, ..Upload::default() }, None).unwrap().0.table()
}

fn refusal(file: impl AsRef<[u8]>) -> Refusal {
    read(file, &Upload::default(), None).map(|(summary, _)| rows_text(&summary.table())).unwrap_err()
}

fn parquet_with(columns: Vec<(&str, ArrayRef)>, properties: WriterProperties) -> Vec<u8> {
    let batch =
        RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, array)| (name, array, true))).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn parquet(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    parquet_with(columns, WriterProperties::builder().set_max_row_group_row_count(Some(20_000)).build())
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn column<'a>(table: &'a Table, name: &str) -> &'a Column {
    table.columns.iter().find(|column| column.name == name).unwrap()
}

fn sampled(sample: &Sample, column: usize) -> impl Iterator<Item = &Value> {
    let column = sample.columns[column].as_ref().unwrap();
    column.codes.iter().map(|&code| &column.dictionary[code as usize])
}

fn schema_text(table: &Table) -> String {
    let columns: Vec<String> =
        table.columns.iter().map(|column| format!("{} {}", column.name, column.data_type)).collect();
    columns.join(", ")
}

/// The schema of a table that is kept whole, then its rows in the order of their text.
fn rows_text(table: &Table) -> String {
    let sample = &table.samples.as_ref().unwrap().uniform;
    let mut rows = vec![Vec::new(); sample.rows];
    for column in 0..table.columns.len() {
        rows.iter_mut().zip(sampled(sample, column)).for_each(|(row, value)| {
            row.push(if value.is_null() { "∅".to_owned() } else { value.to_string() });
        });
    }
    let mut lines: Vec<String> = rows.iter().map(|row| row.join("|")).collect();
    lines.sort();
    [schema_text(table)].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found / expected - 1.0).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}
