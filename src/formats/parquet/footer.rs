//! What a Parquet file's footer says about its row groups. Its figures are not trusted, so all arithmetic saturates.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use parquet::basic::{Compression, Type as Physical};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::statistics::{Statistics, ValueStatistics};

use crate::stats::{BlockRanges, ColumnLayout, Layout};

/// A batch ends at whichever of these it reaches first.
pub const BATCH_ROWS: u64 = 16_384;
const BATCH_BYTES: u64 = 8 << 20;

pub fn values_in(file: &ParquetMetaData) -> u64 {
    let chunks = file.row_groups().iter().flat_map(|group| group.columns().iter().map(|chunk| values_of(group, chunk)));
    chunks.fold(0, u64::saturating_add)
}

pub fn rows_of(group: &RowGroupMetaData) -> u64 {
    group.num_rows().max(0) as u64
}

fn values_of(group: &RowGroupMetaData, chunk: &ColumnChunkMetaData) -> u64 {
    rows_of(group).max(chunk.num_values().max(0) as u64)
}

pub fn unpacked_bytes(file: &ParquetMetaData) -> u64 {
    file.row_groups().iter().flat_map(unpacked_sizes).fold(0, u64::saturating_add)
}

fn unpacked_sizes(group: &RowGroupMetaData) -> impl Iterator<Item = u64> {
    group.columns().iter().map(|chunk| chunk.uncompressed_size().max(0) as u64)
}

/// What an average row takes in a batch, and in the samples that may draw all of that batch.
pub fn row_bytes(group: &RowGroupMetaData) -> u64 {
    let decoded = group.columns().iter().map(|chunk| {
        let value_bytes = match chunk.column_type() {
            // A dictionary hides how long its values are.
            Physical::BYTE_ARRAY => 128,
            Physical::FIXED_LEN_BYTE_ARRAY => chunk.column_descr().type_length().max(16) as u64,
            _ => 16,
        };
        values_of(group, chunk).saturating_mul(value_bytes)
    });
    decoded.chain(unpacked_sizes(group)).fold(0, u64::saturating_add).div_ceil(rows_of(group).max(1))
}

pub fn batch_rows(group: &RowGroupMetaData) -> u64 {
    // Every column of a batch has a fixed cost, so thousands of them get more room.
    let bytes = BATCH_BYTES * (group.num_columns() as u64 / 512).clamp(1, 8);
    (bytes / row_bytes(group).max(1)).clamp(1, BATCH_ROWS)
}

/// About what a thread holds while it reads this group: a batch, and each column's page and dictionary.
pub fn reading_bytes(group: &RowGroupMetaData) -> u64 {
    unpacked_sizes(group).map(|bytes| bytes.min(2 << 20)).sum::<u64>() + batch_rows(group) * row_bytes(group)
}

pub fn layout(file: &ParquetMetaData) -> Layout {
    let schema = file.file_metadata().schema_descr();
    let mut columns: Vec<_> = disk_bytes(file).into_iter().map(|bytes| ColumnLayout { bytes, ranges: None }).collect();
    for leaf in (0..schema.num_columns()).filter(|&leaf| schema.get_column_root(leaf).is_primitive()) {
        let ranges = file.row_groups().iter().map(|group| block_range(group, leaf));
        columns[schema.get_column_root_idx(leaf)].ranges = ranges.reduce(|a, b| Some(a?.and(b?))).flatten();
    }
    Layout { blocks: file.num_row_groups() as u64, columns }
}

fn block_range(group: &RowGroupMetaData, leaf: usize) -> Option<BlockRanges> {
    let bounds = match group.columns().get(leaf)?.statistics()? {
        Statistics::Int32(typed) => bounds(typed, f64::from),
        Statistics::Int64(typed) => bounds(typed, |number| number as f64),
        Statistics::Float(typed) => bounds(typed, f64::from),
        Statistics::Double(typed) => bounds(typed, f64::from),
        _ => return None,
    };
    Some(BlockRanges::new(bounds, rows_of(group) as f64))
}

fn bounds<T: Copy>(statistics: &ValueStatistics<T>, number: impl Fn(T) -> f64) -> Option<(f64, f64)> {
    Some((number(*statistics.min_opt()?), number(*statistics.max_opt()?)))
}

fn disk_bytes(file: &ParquetMetaData) -> Vec<u64> {
    let schema = file.file_metadata().schema_descr();
    let mut bytes = vec![0u64; schema.root_schema().get_fields().len()];
    for (leaf, chunk) in file.row_groups().iter().flat_map(|group| group.columns().iter().enumerate()) {
        let column = &mut bytes[schema.get_column_root_idx(leaf)];
        *column = column.saturating_add(chunk.compressed_size().max(0) as u64);
    }
    bytes
}

/// The codec of most column chunks.
pub fn codec(file: &ParquetMetaData) -> Option<String> {
    let mut chunks = BTreeMap::<&str, usize>::new();
    for chunk in file.row_groups().iter().flat_map(RowGroupMetaData::columns) {
        let name = match chunk.compression() {
            Compression::UNCOMPRESSED => continue,
            Compression::SNAPPY => "snappy",
            Compression::GZIP(_) => "gzip",
            Compression::LZO => "lzo",
            Compression::BROTLI(_) => "brotli",
            Compression::LZ4 => "lz4",
            Compression::LZ4_RAW => "lz4_raw",
            Compression::ZSTD(_) => "zstd",
        };
        *chunks.entry(name).or_default() += 1;
    }
    chunks.into_iter().min_by_key(|&(_, chunks)| Reverse(chunks)).map(|(name, _)| name.to_owned())
}
