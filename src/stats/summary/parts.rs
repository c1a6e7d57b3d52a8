//! A summary that is stored in parts, so that adding a small file does not rewrite the table's samples.
//!
//! The first part is the summary as it was last written whole, and each further one is that of some small files. They
//! are merged when the table is loaded.

use super::Summary;
use super::column::ColumnSummary;
use crate::types::Field;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

impl Summary {
    /// The merged summary of all stored parts; `None` if there are none.
    pub fn decode_parts(parts: &[Vec<u8>]) -> Result<Option<Self>, Refusal> {
        let Some((first, added)) = parts.split_first() else { return Ok(None) };
        let first = Self::decode(first)?;
        Ok(Some(if added.is_empty() { first } else { first.merge(&merge_by_halves(added)?, &Cancel::default())? }))
    }

    /// The counts without the sampled rows: all that is needed to read a small file and to describe the table.
    pub fn without_rows(mut self) -> Self {
        let sampled = self.kept.take().map(|kept| kept.samples.uniform.columns).unwrap_or_default();
        for (column, sampled) in self.columns.iter_mut().zip(sampled) {
            column.distinct = column.best_distinct(sampled.as_ref());
        }
        self
    }

    /// About what it takes in memory without its sampled rows.
    pub fn counts_memory_bytes(&self) -> usize {
        let column = |column: &ColumnSummary| {
            let sketches = column.sketches.iter().map(|it| it.frequency.memory_bytes() + it.distinct.memory_bytes());
            size_of_val(column.distribution.steps()) + column.distribution.text_bytes() + sketches.sum::<usize>()
        };
        self.columns.iter().map(column).sum()
    }

    /// These counts with those of `added`, and `added` as a part to store.
    ///
    /// `None` if the whole summary must be written anew: to change its columns or its redaction, or to match key samples.
    pub fn with_part(&self, added: &Self, cancel: &Cancel) -> Result<Option<(Self, Vec<u8>)>, Refusal> {
        let fields: Vec<Field> = self.merged_fields(added)?;
        let is_sampled = added.kept.as_ref().is_some_and(|kept| !kept.is_whole());
        if is_sampled || !self.fields().eq(&fields) || self.redaction.and(&added.redaction) != self.redaction {
            return Ok(None);
        }
        let part = added.aligned(&fields, &self.redaction);
        Ok(Some((self.merge_unfitted(&part, cancel)?, part.encode())))
    }
}

/// Merging one part after another would copy the first rows once for every part.
fn merge_by_halves(parts: &[Vec<u8>]) -> Result<Summary, Refusal> {
    let (first, second) = match parts {
        [part] => return Summary::decode(part),
        _ => parts.split_at(parts.len() / 2),
    };
    merge_by_halves(first)?.merge_unfitted(&merge_by_halves(second)?, &Cancel::default())
}
