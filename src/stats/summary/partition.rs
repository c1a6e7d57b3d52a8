//! Partition columns, whose values come with a file, not in it.

use super::Summary;
use super::column::ColumnSummary;
use crate::refusal::Refusal;
use crate::stats::cells::LONGEST_VALUE;
use crate::stats::{DataType, Field, SampleColumn, Value};

/// How Hive and Spark name the folder of the rows whose partition value is null.
pub const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// Refuses names and values that no folder could have, before the file is read.
pub fn check(partition: &[(String, String)]) -> Result<(), Refusal> {
    const MOST_LEVELS: usize = 32;
    let refuse = |fault: String| Err(Refusal::wrong("invalid_partition", fault));
    if partition.len() > MOST_LEVELS {
        return refuse(format!("a file has at most {MOST_LEVELS} partition columns"));
    }
    for (index, (name, value)) in partition.iter().enumerate() {
        if name.len().max(value.len()) > LONGEST_VALUE {
            return refuse(format!("a partition's name and value have at most {LONGEST_VALUE} bytes each"));
        } else if name.trim().is_empty() || name.contains(char::is_control) {
            return refuse(format!("{name:?} cannot be a partition column's name; write `partition=day=2025-01-15`"));
        } else if partition[..index].iter().any(|(earlier, _)| earlier.to_lowercase() == name.to_lowercase()) {
            return refuse(format!("the partition column `{name}` is given twice"));
        }
    }
    Ok(())
}

impl Summary {
    /// Gives every row the value that `text` spells. `known` is the column's type in the table, if it has one.
    pub(super) fn add_partition(&mut self, name: &str, text: &str, known: Option<&DataType>) -> Result<(), Refusal> {
        let spelled = |data_type: &DataType| match text {
            "" | NULL_PARTITION => Some(Value::Null),
            _ => Value::parse(text, data_type),
        };
        if let Some(column) = self.columns.iter_mut().find(|column| column.field.is_called(name)) {
            let agrees = spelled(&column.field.data_type).is_some_and(|value| {
                let mut steps = column.distribution.steps().iter();
                (column.nulls == 0.0 || value.is_null()) && steps.all(|step| step.value == value)
            });
            if !agrees {
                let fault = format!("the file has a column `{name}`, and not all its rows hold `{text}` there");
                return Err(Refusal::wrong("invalid_partition", format!("{fault}; leave `partition` out")));
            }
            let value = column.distribution.min().unwrap_or(Value::Null);
            *column = ColumnSummary {
                disk_bytes: column.disk_bytes,
                ..ColumnSummary::constant(column.field.clone(), &value, self.rows)
            };
            self.partitioned_by.push(column.field.name.clone());
            return Ok(());
        }
        let data_type = match known {
            Some(known @ (DataType::String | DataType::Boolean)) if spelled(known).is_some() => known.clone(),
            _ => inferred_type(text),
        };
        let value = spelled(&data_type).unwrap_or(Value::Null);
        for sample in self.kept.iter_mut().flat_map(|kept| kept.all_mut()) {
            sample.columns.push(Some(SampleColumn::repeating(value.clone(), sample.rows)));
        }
        self.columns.push(ColumnSummary::constant(Field { name: name.to_owned(), data_type }, &value, self.rows));
        self.partitioned_by.push(name.to_owned());
        Ok(())
    }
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
