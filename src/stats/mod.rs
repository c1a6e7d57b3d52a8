//! What is known of tables: declared by users, or summarised from their files.

mod catalog;
mod data_type;
mod declared;
mod hash;
mod literal;
mod sample;
mod sketch;
mod table;
mod type_name;
mod value;

pub use catalog::{Catalog, TableName};
pub use data_type::{DataType, Field};
pub use sample::{KeySample, Sample, SampleColumn, Samples};
pub use sketch::CountMin;
pub use table::{Column, Table, ValueCount};
pub use value::Value;
