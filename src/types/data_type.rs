//! Spark SQL's types.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::types::units::Bytes;

// Stored summaries hold the variants' positions: add new ones last.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DataType {
    /// The type of `NULL`, of a `variant`, and of whatever an unknown function returns. It goes with every other.
    Unknown,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    String,
    Binary,
    Date,
    Timestamp,
    Interval,
    Array(Arc<DataType>),
    Map(Arc<DataType>, Arc<DataType>),
    Struct(Arc<[Field]>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub data_type: DataType,
}

impl DataType {
    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Byte | Self::Short | Self::Int | Self::Long)
    }

    pub fn is_numeric(&self) -> bool {
        self.is_integer() || matches!(self, Self::Float | Self::Double | Self::Decimal { .. })
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Struct(_))
    }

    pub fn varies_in_width(&self) -> bool {
        self.is_nested() || matches!(self, Self::String | Self::Binary | Self::Unknown)
    }

    /// Spark's `defaultSize`: exact for types of fixed width, and its guess for the others.
    pub fn default_width(&self) -> Bytes {
        match self {
            Self::Boolean | Self::Byte => Bytes(1.0),
            Self::Short => Bytes(2.0),
            Self::Int | Self::Float | Self::Date => Bytes(4.0),
            Self::Decimal { precision: 19.., .. } => Bytes(16.0),
            Self::Long | Self::Double | Self::Timestamp | Self::Interval | Self::Decimal { .. } => Bytes(8.0),
            Self::String | Self::Unknown => Bytes(20.0),
            Self::Binary => Bytes(100.0),
            Self::Array(item) => item.default_width(),
            Self::Map(key, value) => key.default_width() + value.default_width(),
            Self::Struct(fields) => fields.iter().map(|field| field.data_type.default_width()).sum(),
        }
    }
}

impl Field {
    /// Names ignore letter case.
    pub fn is_called(&self, name: &str) -> bool {
        self.name.chars().flat_map(char::to_lowercase).eq(name.chars().flat_map(char::to_lowercase))
    }
}

/// As Spark SQL spells it.
impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("variant"),
            Self::Boolean => f.write_str("boolean"),
            Self::Byte => f.write_str("tinyint"),
            Self::Short => f.write_str("smallint"),
            Self::Int => f.write_str("int"),
            Self::Long => f.write_str("bigint"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::String => f.write_str("string"),
            Self::Binary => f.write_str("binary"),
            Self::Date => f.write_str("date"),
            Self::Timestamp => f.write_str("timestamp"),
            Self::Interval => f.write_str("interval"),
            Self::Array(item) => write!(f, "array<{item}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let fields: Vec<String> = fields.iter().map(Field::to_string).collect();
                write!(f, "struct<{}>", fields.join(","))
            }
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.name.is_empty() && self.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            write!(f, "{}:{}", self.name, self.data_type)
        } else {
            write!(f, "`{}`:{}", self.name.replace('`', "``"), self.data_type)
        }
    }
}
