//! The summary of two files, from their summaries.

use std::borrow::Cow;

use rayon::prelude::*;

use super::column::ColumnSummary;
use super::samples::SampledRows;
use super::widen::{convert, wider};
use super::{Redaction, Summary};
use crate::stats::SampleColumn;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;
use crate::types::{DataType, Field, Value};

impl Summary {
    /// Columns match by name. A column that one side lacks is null there, and types widen as Spark's do.
    pub fn merge(&self, added: &Self, cancel: &Cancel) -> Result<Self, Refusal> {
        self.merge_unfitted(added, cancel)?.fitted(cancel)
    }

    /// The result may be over the size limit.
    pub(super) fn merge_unfitted(&self, added: &Self, cancel: &Cancel) -> Result<Self, Refusal> {
        let mut partitioned_by = self.partitioned_by.clone();
        partitioned_by.extend(added.partitioned_by.iter().filter(|name| !self.is_partitioned_by(name)).cloned());
        let fields = self.merged_fields(added)?;
        let redaction = self.redaction.and(&added.redaction);
        let (first, second) = (self.aligned(&fields, &redaction), added.aligned(&fields, &redaction));
        cancel.check()?;

        let mut merged = Self {
            rows: self.rows + added.rows,
            size: self.size + added.size,
            files: self.files + added.files,
            blocks: self.blocks.zip(added.blocks).map(|(a, b)| a + b),
            format: if added.size > self.size { added } else { self }.format.clone(),
            compression: if added.size > self.size { added } else { self }.compression.clone(),
            partitioned_by,
            columns: Vec::new(),
            kept: None,
            measured_rows: self.measured_rows + added.measured_rows,
            redaction,
        };
        let pairs = first.columns.par_iter().zip(&second.columns);
        let column = |(a, b): (&ColumnSummary, &ColumnSummary)| {
            let column = a.merged(b, merged.detail_of(&a.field, fields.len()));
            let distinct = if merged.redaction.withholds(a) { a.withheld_distinct(b) } else { column.distinct };
            ColumnSummary { distinct, ..column }
        };
        merged.columns = pairs.map(column).collect();
        merged.kept = first.kept.as_ref().zip(second.kept.as_ref()).map(|(a, b)| {
            SampledRows::merged([(a, &first.columns), (b, &second.columns)], &merged.columns, merged.rows)
        });
        Ok(merged)
    }

    pub(super) fn merged_fields(&self, added: &Self) -> Result<Vec<Field>, Refusal> {
        let mut fields: Vec<Field> = self.fields().cloned().collect();
        let positions = self.positions();
        let mut shares_data = false;
        for column in &added.columns {
            let name = &column.field.name;
            let Some(&position) = positions.get(&name.to_lowercase()) else {
                fields.push(column.field.clone());
                continue;
            };
            let is_partition = self.is_partitioned_by(name) || added.is_partitioned_by(name);
            shares_data |= !is_partition;
            // Text cannot be added to the sketches of numbers, but a redacted column has no counts to convert.
            let is_listed =
                |part: &Self, column: &ColumnSummary| column.is_exact() || part.redaction.applies_to(column);
            let may_be_text = is_partition && is_listed(self, &self.columns[position]) && is_listed(added, column);
            fields[position].data_type = merged_type(&self.columns[position], column, may_be_text)?;
        }
        if !shares_data && self.columns.len() > self.partitioned_by.len() {
            let (theirs, ours) = (&added.columns[0].field.name, &self.columns[0].field.name);
            let fault =
                format!("the file has none of the table's columns: its first is `{theirs}`, the table's `{ours}`");
            return Err(Refusal::wrong("schema_conflict", format!("{fault}; PUT replaces a table's data")));
        }
        Ok(fields)
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.columns.iter().map(|column| &column.field)
    }

    /// The same data under a schema and a redaction that include its own.
    pub(super) fn aligned(&self, fields: &[Field], redaction: &Redaction) -> Cow<'_, Self> {
        if self.fields().eq(fields) && self.redaction == *redaction {
            return Cow::Borrowed(self);
        }
        let mut aligned = self.with_fields(fields);
        aligned.redact(redaction, None);
        Cow::Owned(aligned)
    }

    fn with_fields(&self, fields: &[Field]) -> Self {
        let positions = self.positions();
        let sources: Vec<Option<usize>> =
            fields.iter().map(|field| positions.get(&field.name.to_lowercase()).copied()).collect();
        let columns = fields.iter().zip(&sources).map(|(field, source)| match source {
            Some(source) => self.columns[*source].widened(field),
            None => ColumnSummary::constant(field.clone(), &Value::Null, self.rows),
        });
        let mut kept = self.kept.clone();
        if let Some(kept) = &mut kept {
            for sample in kept.all_mut() {
                let sampled = fields.iter().zip(&sources).map(|(field, source)| {
                    let Some(source) = *source else { return Some(SampleColumn::repeating(Value::Null, sample.rows)) };
                    let (from, to) = (&self.columns[source].field.data_type, &field.data_type);
                    let column = sample.columns[source].as_ref()?;
                    Some(if from == to { column.clone() } else { column.converted(|value| convert(value, from, to)) })
                });
                sample.columns = sampled.collect();
            }
            for key in &mut kept.samples.by_key {
                key.column = sources.iter().position(|&source| source == Some(key.column)).unwrap_or(key.column);
            }
        }
        Self { columns: columns.collect(), kept, ..self.clone() }
    }
}

fn merged_type(known: &ColumnSummary, added: &ColumnSummary, may_be_text: bool) -> Result<DataType, Refusal> {
    let (old, new) = (&known.field.data_type, &added.field.data_type);
    let both_hold_values = known.values > 0.0 && added.values > 0.0;
    match wider(old, new) {
        Some(wider) => Ok(wider),
        // A text file gives no type to a column of nulls, so such a column takes the other's.
        None if !both_hold_values => Ok(if added.values > 0.0 { new } else { old }.clone()),
        None if may_be_text => Ok(DataType::String),
        None => Err(Refusal::wrong(
            "schema_conflict",
            format!(
                "`{name}` is {old} in the table, but {new} in this file; give it one type in all files \
                 (for CSV and JSON, `text_columns={name}` reads it as text)",
                name = known.field.name
            ),
        )),
    }
}
