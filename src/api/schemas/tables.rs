//! The schemas of the core's types that are part of uploads.

use crate::formats::{DateOrder, DecimalMark, Detected};

describe! {
    /// What separates a number's whole part from its fraction: `1,234.5` or `1.234,5`.
    #[serde(rename_all = "snake_case")]
    enum DecimalMark as DecimalMark {
        Point,
        Comma,
    }
}

describe! {
    /// Whether `01/02/2024` has its day first (`dmy`) or its month (`mdy`).
    #[serde(rename_all = "snake_case")]
    enum DateOrder as DateOrder {
        Dmy,
        Mdy,
    }
}

describe! {
    /// How the uploaded file was read.
    struct Detected as Detected {
        /// `parquet`, `csv` or `json`.
        #[schema(example = "csv")]
        format: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        compression: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        encoding: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        delimiter: Option<String>,
        /// Whether a row names the columns.
        #[serde(skip_serializing_if = "Option::is_none")]
        header: Option<bool>,
        /// Lines above the header.
        #[serde(skip_serializing_if = "Option::is_none")]
        skip_rows: Option<usize>,
        #[serde(skip_serializing_if = "Option::is_none")]
        decimal: Option<DecimalMark>,
        #[serde(skip_serializing_if = "Option::is_none")]
        date_order: Option<DateOrder>,
        /// Choices that the sender may want to check, such as a column of numbers that one stray word made text.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        notes: Vec<String>,
    }
}
