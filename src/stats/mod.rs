//! What is known of tables: declared by users, or summarised from their files.

mod catalog;
mod cells;
mod data_type;
mod declared;
mod files;
mod hash;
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

pub use catalog::{Catalog, Spellings, TableName};
pub use data_type::{DataType, Field};
pub use files::{
    DateOrder, DecimalMark, Detected, TextOptions, Unpacked, check_width, legacy_encoding, other_format, partition_of,
    read_footer, read_records, stated_encoding, unreadable,
};
pub use packed::Spilled;
pub use sample::{KeySample, Sample, SampleColumn, Samples};
pub use scale::Scale;
pub use sketch::CountMin;
pub use summary::{NULL_PARTITION, Redaction, Summary, Upload, partition_type};
pub use table::{Column, Table, ValueCount};
pub use value::{MICROS_PER_DAY, Value};

#[cfg(test)]
mod tests;
