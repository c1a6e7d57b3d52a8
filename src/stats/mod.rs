//! What is known of tables: declared by users, or summarised from the batches of their files.

mod arrow;
mod catalog;
mod cells;
mod data_type;
mod declared;
mod hash;
mod keys;
mod literal;
mod packed;
mod packing;
mod redact;
mod sample;
mod scale;
mod sketch;
mod summary;
mod table;
mod type_name;
mod value;

pub use arrow::{extremes, spark_field};
pub use catalog::{Catalog, Spellings, TableName};
pub use data_type::{DataType, Field};
pub use keys::{ForeignKey, Keys};
pub use literal::{days, digits, time_of_day};
pub use packed::Spilled;
pub use sample::{KeySample, Sample, SampleColumn, Samples};
pub use scale::Scale;
pub use sketch::CountMin;
pub use summary::{
    BlockRanges, ColumnLayout, FileInfo, Layout, NULL_PARTITION, Redaction, Summary, SummaryBuilder, partition_type,
};
pub use table::{Buckets, Column, Table, ValueCount};
pub use type_name::DEEPEST_TYPE;
pub use value::{MICROS_PER_DAY, Value};

#[cfg(test)]
mod tests;
