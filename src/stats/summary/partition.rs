//! Partition columns, whose values come with a file, not in it.

use super::builder::FileInfo;
use super::widen::convert;
use crate::stats::cells::{Cells, MAX_VALUE_BYTES};
use crate::types::refusal::Refusal;
use crate::types::{DataType, Field, Value};

/// How Hive and Spark name the folder of the rows whose partition value is null.
pub const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// Refuses names and values that no folder could have.
fn check(partition: &[(String, String)]) -> Result<(), Refusal> {
    const MAX_LEVELS: usize = 32;
    let refuse = |fault: String| Err(Refusal::wrong("invalid_partition", fault));
    if partition.len() > MAX_LEVELS {
        return refuse(format!("a file has at most {MAX_LEVELS} partition columns"));
    }
    for (index, (name, value)) in partition.iter().enumerate() {
        if name.len().max(value.len()) > MAX_VALUE_BYTES {
            return refuse(format!("a partition's name and value have at most {MAX_VALUE_BYTES} bytes each"));
        } else if name.trim().is_empty() || name.contains(char::is_control) {
            return refuse(format!("{name:?} cannot be a partition column's name; write `partition=day=2025-01-15`"));
        } else if partition[..index].iter().any(|(earlier, _)| earlier.to_lowercase() == name.to_lowercase()) {
            return refuse(format!("the partition column `{name}` is given twice"));
        }
    }
    Ok(())
}

/// A partition column, with its value in one file.
pub struct Partition {
    pub field: Field,
    value: Value,
    /// The file has a column of that name too.
    pub is_in_file: bool,
}

/// The file's partition columns. `known_type` gives the type that earlier files gave a column.
pub fn columns(file: &FileInfo, known_type: impl Fn(&str) -> Option<DataType>) -> Result<Vec<Partition>, Refusal> {
    check(&file.partition)?;
    let column = |(name, text): &(String, String)| {
        let is_null = ["", NULL_PARTITION].contains(&text.as_str());
        let own = file.fields.iter().find(|field| field.is_called(name));
        let keeps_type = |known: &DataType| {
            matches!(known, DataType::String | DataType::Boolean) && Value::parse(text, known).is_some()
        };
        let data_type = match known_type(name).filter(keeps_type) {
            _ if is_null => DataType::Unknown,
            known => known.unwrap_or_else(|| inferred_type(text)),
        };
        let field = own.cloned().unwrap_or(Field { name: name.clone(), data_type });
        let value = if is_null { Some(Value::Null) } else { Value::parse(text, &field.data_type) };
        let value = value.ok_or_else(|| disagreement(name, text))?;
        Ok(Partition { field, value, is_in_file: own.is_some() })
    };
    file.partition.iter().map(column).collect()
}

impl Partition {
    /// Refuses a file whose own column of this name holds another value.
    pub fn check(&self, cells: &Cells) -> Result<(), Refusal> {
        let agrees = (0..cells.rows()).all(|row| cells.value(row) == self.value);
        if agrees { Ok(()) } else { Err(disagreement(&self.field.name, &self.value.to_string())) }
    }

    /// Its value in so many rows of a column of that type.
    pub fn cells(&self, data_type: &DataType, rows: usize) -> Cells {
        match convert(&self.value, &self.field.data_type, data_type) {
            Value::Text(text) => Cells::Texts(std::iter::repeat_n(Some(&*text), rows).collect()),
            value => Cells::Values(vec![value; rows]),
        }
    }
}

fn disagreement(name: &str, value: &str) -> Refusal {
    let fault = format!("the file has a column `{name}`, and not all its rows hold `{value}` there");
    Refusal::wrong("invalid_partition", format!("{fault}; leave `partition` out"))
}

/// As Spark infers it from a folder's name: `month=01` is an integer, and `month=2025-01` is text.
pub fn inferred_type(text: &str) -> DataType {
    const DATE_LENGTH: usize = "2025-01-15".len();
    if text.parse::<i32>().is_ok() {
        DataType::Int
    } else if text.parse::<i64>().is_ok() {
        DataType::Long
    } else if text.contains('.') && text.parse::<f64>().is_ok_and(f64::is_finite) {
        DataType::Double
    } else if text.len() < DATE_LENGTH || Value::parse(text, &DataType::Timestamp).is_none() {
        DataType::String
    } else if text.len() == DATE_LENGTH {
        DataType::Date
    } else {
        DataType::Timestamp
    }
}
