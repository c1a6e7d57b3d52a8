//! What a sender may say about a text file, and what was found out about any file.

use serde::{Deserialize, Serialize};

/// Each option overrides what would be detected. Refusals cite these names.
#[derive(Clone, Debug, Default)]
pub struct TextOptions {
    /// One character, or `comma`, `semicolon`, `tab`, `pipe` or `space`.
    pub delimiter: Option<String>,
    /// A label of the WHATWG Encoding Standard, such as `shift_jis`.
    pub encoding: Option<String>,
    /// Once this is given, no row is suspected of holding units or totals.
    pub header: Option<bool>,
    /// Lines above the header.
    pub skip_rows: Option<usize>,
    pub decimal: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    /// The one spelling of null, beside an empty field.
    pub null: Option<String>,
    /// Columns to read as text, whatever they look like.
    pub text_columns: Vec<String>,
}

/// What separates a number's whole part from its fraction: `1,234.5` or `1.234,5`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    Point,
    Comma,
}

/// Whether `01/02/2024` has its day first (`dmy`) or its month (`mdy`).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

/// How the uploaded file was read.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Detected {
    /// `parquet`, `csv` or `json`.
    pub format: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<String>,
    /// Whether a row names the columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<bool>,
    /// Lines above the header.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_rows: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<DecimalMark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    /// Choices that the sender may want to check, such as a column of numbers that one stray word made text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Detected {
    pub(super) fn new(format: &str) -> Self {
        Self { format: format.to_owned(), ..Self::default() }
    }

    pub(super) fn note(&mut self, note: String) {
        const MAX_NOTES: usize = 20;
        if self.notes.len() < MAX_NOTES {
            self.notes.push(note);
        }
    }
}
