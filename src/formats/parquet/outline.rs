//! A table's statistics as far as a footer states them: no distinct counts, and no common values.

use std::sync::Arc;

use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::Type as Physical;
use parquet::file::metadata::ColumnChunkMetaData;

use super::footer::{codec, layout, rows_of};
use super::{MAGIC, decode_footer, footer_bytes, guarded};
use crate::formats::{Detected, Source, distinct_names};
use crate::stats::{Column, ColumnLayout, Table, extremes, spark_field};
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;
use crate::types::units::{Bytes, Rows};
use crate::types::{Field, Value};

/// `source` is a Parquet file, or only its last bytes.
pub fn read_footer(source: &Source, limits: Limits) -> Result<Table, Refusal> {
    let footer = footer_bytes(source)?;
    guarded(|| {
        let metadata = decode_footer(&footer, limits)?;
        let (file, schema) = (metadata.metadata(), metadata.parquet_schema());
        let rows: f64 = file.row_groups().iter().map(|group| rows_of(group) as f64).sum();
        let mut fields: Vec<Field> = metadata.schema().fields().iter().map(spark_field).collect();
        distinct_names(fields.iter_mut().map(|field| &mut field.name), &mut Detected::default());
        let column = |(field, stored): (Field, ColumnLayout)| Column {
            disk_bytes: Some(Bytes(stored.bytes as f64)),
            ..Column::new(field.name, field.data_type)
        };
        let mut columns: Vec<Column> = fields.into_iter().zip(layout(file).columns).map(column).collect();
        for leaf in (0..schema.num_columns()).filter(|&leaf| schema.get_column_root(leaf).is_primitive()) {
            describe(&mut columns[schema.get_column_root_idx(leaf)], &metadata, leaf, rows);
        }
        // The footer, its length, and the mark at both ends.
        let frame = Bytes((footer.len() + 3 * MAGIC.len()) as f64);
        let least_size = columns.iter().filter_map(|column| column.disk_bytes).sum::<Bytes>() + frame;
        Ok(Table {
            rows: Some(Rows(rows)),
            size: Some(Bytes(source.size() as f64).max(least_size)),
            compression: codec(file),
            columns: columns.into_iter().map(Arc::new).collect(),
            ..Table::default()
        })
    })
}

fn describe(column: &mut Column, metadata: &ArrowReaderMetadata, leaf: usize, rows: f64) {
    if column.data_type.is_nested() {
        return;
    }
    let chunks = || metadata.metadata().row_groups().iter().map(|group| group.column(leaf));
    let nulls = chunks().map(|chunk| Some(chunk.statistics()?.null_count_opt()? as f64)).sum::<Option<f64>>();
    column.nulls = nulls.map(|nulls| Rows(nulls.min(rows)));
    let text_bytes = chunks().map(|chunk| Some(chunk.unencoded_byte_array_data_bytes()? as f64)).sum::<Option<f64>>();
    let values = Some(rows - nulls.unwrap_or_default()).filter(|values| *values > 0.0);
    column.average_bytes = text_bytes.zip(values).map(|(bytes, values)| Bytes(bytes / values));
    if chunks().all(is_bounded) {
        (column.min, column.max) = bounds(metadata, leaf).unzip();
    }
}

/// Early writers compared bytes as if they had a sign.
fn is_bounded(chunk: &ColumnChunkMetaData) -> bool {
    let is_bytes = matches!(chunk.column_type(), Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY);
    chunk.statistics().is_some_and(|stated| {
        let has_only_nulls = stated.null_count_opt() == u64::try_from(chunk.num_values()).ok();
        has_only_nulls || stated.min_bytes_opt().is_some() && !(is_bytes && stated.is_min_max_deprecated())
    })
}

fn bounds(metadata: &ArrowReaderMetadata, leaf: usize) -> Option<(Value, Value)> {
    let (schema, groups) = (metadata.parquet_schema(), metadata.metadata().row_groups());
    let field = metadata.schema().field(schema.get_column_root_idx(leaf));
    let converter = StatisticsConverter::from_column_index(leaf, field, schema).ok()?;
    Some((extremes(&converter.row_group_mins(groups).ok()?)?.0, extremes(&converter.row_group_maxes(groups).ok()?)?.1))
}
