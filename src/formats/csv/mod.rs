//! CSV as people save it. A file that can be read in two ways is refused, with the option that settles it.

mod dialect;
mod records;

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::StringBuilder;

pub use self::dialect::Dialect;
use self::records::{MALFORMED, Quoting, Record, Records};
use super::column_types::{ALWAYS_NULL, Syntax, null_word};
use super::text::{BATCH_BYTES, Batch, Text};
use super::{Detected, Reader, TableFile};
use crate::types::refusal::{Position, Refusal};
use crate::types::{DataType, Field};

impl<'a> Reader<'a> {
    pub(super) fn open_csv(&mut self, text: Text, head: &str) -> Result<TableFile<'a>, Refusal> {
        if let Some(dialect) = self.last_dialect.as_ref().filter(|dialect| dialect.has_header_of(head))
            && let Ok(file) = self.open_in_dialect(&text, dialect)
        {
            return Ok(file);
        }
        // Only a failure tells the ways of quoting apart. If all fail, the one that got furthest is reported.
        let mut complaint = None;
        for quoting in [Quoting::Doubled, Quoting::Backslash, Quoting::None] {
            let dialect = Dialect::sniff(&text, head, self.options, quoting, self.limits);
            match dialect.and_then(|dialect| Ok((self.open_in_dialect(&text, &dialect)?, dialect))) {
                Ok((file, dialect)) => {
                    self.last_dialect = Some(dialect);
                    return Ok(file);
                }
                Err(refusal) if refusal.code == MALFORMED => {
                    let reach = |refusal: &Refusal| refusal.place.position.map(|position| position.line);
                    complaint = complaint.filter(|earlier| reach(earlier) >= reach(&refusal)).or(Some(refusal));
                }
                Err(refusal) => return Err(refusal),
            }
        }
        Err(complaint.expect("every attempt failed"))
    }

    fn open_in_dialect(&self, text: &Text, dialect: &Dialect) -> Result<TableFile<'a>, Refusal> {
        let mut detected = Detected {
            delimiter: Some(char::from(dialect.delimiter).into()),
            header: Some(dialect.header.is_some()),
            skip_rows: Some(dialect.first_line as usize - 1),
            ..Detected::new("csv")
        };
        if let Some(line) = dialect.units_line {
            detected.note(format!("line {line} is skipped as a row of units; `header=true` reads it as data"));
        }
        let names = dialect.header.clone().unwrap_or_else(|| vec![String::new(); dialect.width]);
        let fields = names.into_iter().map(|name| Field { name, data_type: DataType::String }).collect();
        let (text, own, null) = (text.clone(), dialect.clone(), self.options.null.as_deref());
        let file = self.with_types(fields, Syntax::Csv { delimiter: dialect.delimiter }, detected, move || {
            let mut records = Records::new(&text, own.delimiter, own.quoting, own.first_line)?;
            let mut record = Record::default();
            if own.header.is_some() {
                records.read(&mut record)?;
            }
            let quotes_text = record.fields().any(|(_, is_quoted)| is_quoted);
            let mut batches = Batches { records, record, dialect: own.clone(), null, quotes_text, rows: 0 };
            Ok(std::iter::from_fn(move || batches.next().transpose()))
        })?;
        if file.rows == 0 && dialect.width == 1 && self.options.header.is_none() {
            let fault = "the file is one line of text, not Parquet, CSV or JSON Lines";
            return Err(Refusal::unreadable(
                "unreadable_file",
                format!("{fault}; for an empty table, say `header=true`"),
            ));
        }
        Ok(file)
    }
}

struct Batches<'a> {
    records: Records,
    record: Record,
    dialect: Dialect,
    /// The sender's spelling of null.
    null: Option<&'a str>,
    /// The header is quoted, as R writes it. R quotes all text, so a bare `NA` is null.
    quotes_text: bool,
    rows: u64,
}

impl Batches<'_> {
    fn next(&mut self) -> Result<Option<Batch>, Refusal> {
        let mut columns: Vec<_> = (0..self.dialect.width).map(|_| StringBuilder::with_capacity(0, 0)).collect();
        let (mut lines, mut bytes) = (Vec::new(), 0);
        let bare_nulls = (1 << (ALWAYS_NULL + usize::from(self.quotes_text))) - 1;
        while bytes < BATCH_BYTES && self.records.read(&mut self.record)? {
            let fields = self.record.fields();
            if self.dialect.units_line == Some(self.record.line) || !self.is_row(fields.clone())? {
                continue;
            }
            for (column, (text, is_quoted)) in columns.iter_mut().zip(fields) {
                let is_null =
                    self.null.map_or_else(|| !is_quoted && null_word(text) & bare_nulls != 0, |it| it == text);
                column.append_option(Some(text).filter(|text| !text.is_empty() && !is_null));
            }
            lines.push(self.record.line);
            bytes += self.record.size();
        }
        let first_row = self.rows;
        self.rows += lines.len() as u64;
        let columns = columns.iter_mut().map(|column| Arc::new(column.finish()) as ArrayRef).collect();
        Ok((!lines.is_empty()).then_some(Batch { first_row, columns, lines }))
    }

    /// False for an empty row, a comment that cannot be a row, and the header that files joined end to end repeat.
    fn is_row<'f>(&self, fields: impl ExactSizeIterator<Item = (&'f str, bool)> + Clone) -> Result<bool, Refusal> {
        let Dialect { width, ref header, .. } = self.dialect;
        // In a file of one column, quotes are the only way to write a null.
        if fields.clone().all(|(text, is_quoted)| text.is_empty() && !(width == 1 && is_quoted)) {
            return Ok(false);
        }
        let mut texts = fields.map(|(text, _)| text);
        if texts.len() == width || texts.len() > width && texts.clone().skip(width).all(str::is_empty) {
            let is_header = |names: &Vec<String>| {
                names.iter().zip(texts).all(|(name, text)| name == text.trim_start_matches('\u{feff}'))
            };
            return Ok(width == 1 || !header.as_ref().is_some_and(is_header));
        }
        let above = if header.is_some() { "the header" } else { "the first row" };
        let fault = format!("this row has {} fields, but {above} has {width}", texts.len());
        if texts.next().is_some_and(|text| text.starts_with('#')) {
            return Ok(false);
        }
        let causes = "the file is cut short, a field lacks its quotes, or `delimiter` or `skip_rows` must be given";
        let position = Position { line: self.record.line, column: 1 };
        Err(Refusal::unreadable(MALFORMED, format!("{fault}: {causes}")).at(position))
    }
}
