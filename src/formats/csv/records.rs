//! Splits CSV text into records with `csv_core`.
//!
//! It is driven field by field, because `csv::Reader` hides which fields were quoted, takes a quote after a space for
//! text, and reads a file that is cut inside quotes as if it were whole.

use std::io::BufRead;

use csv_core::{ReadFieldResult, ReaderBuilder};

use crate::formats::text::{MAX_RECORD_BYTES, Text, TextReader, record_too_long};
use crate::formats::unreadable;
use crate::types::refusal::{Position, Refusal};

/// The code of the refusals that another [`Quoting`] might avoid.
pub const MALFORMED: &str = "malformed_csv";

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    /// `"say ""hi"""`, as in RFC 4180.
    Doubled,
    /// `"say \"hi\""`, as Spark writes by default.
    Backslash,
    /// Quotes are text, as in `"Heroes" and "Low"`.
    None,
}

#[derive(Default)]
pub struct Record {
    pub line: u64,
    /// All fields, one after another. Its length is only a capacity.
    bytes: Vec<u8>,
    /// Where each field ends, and whether it was quoted.
    ends: Vec<(usize, bool)>,
}

impl Record {
    /// Each field without the spaces around it, and whether it was quoted. A blank line has one empty field.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = (&str, bool)> + Clone {
        let text = str::from_utf8(&self.bytes[..self.length()]).unwrap_or_default();
        self.ends.iter().enumerate().map(move |(index, &(end, is_quoted))| {
            let start = index.checked_sub(1).map_or(0, |before| self.ends[before].0);
            (text.get(start..end).unwrap_or_default().trim_matches([' ', '\t']), is_quoted)
        })
    }

    /// Of its fields, with a byte for each delimiter.
    pub fn size(&self) -> usize {
        self.length() + self.ends.len()
    }

    fn length(&self) -> usize {
        self.ends.last().map_or(0, |&(end, _)| end)
    }
}

pub struct Records {
    text: TextReader,
    tokenizer: csv_core::Reader,
    delimiter: u8,
    quoting: Quoting,
    line: u64,
    last_byte: u8,
}

impl Records {
    /// Starts at `first_line`, whatever quotes the lines above it hold.
    pub fn new(text: &Text, delimiter: u8, quoting: Quoting, first_line: u64) -> Result<Self, Refusal> {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).quoting(quoting != Quoting::None);
        builder.escape((quoting == Quoting::Backslash).then_some(b'\\')).double_quote(quoting == Quoting::Doubled);
        let mut records =
            Self { text: text.open()?, tokenizer: builder.build(), delimiter, quoting, line: 1, last_byte: 0 };
        while records.line < first_line && records.peek()?.is_some() {
            records.consume(1);
        }
        Ok(records)
    }

    /// False at the end of the text.
    pub fn read(&mut self, record: &mut Record) -> Result<bool, Refusal> {
        if self.last_byte == b'\r' && self.peek()? == Some(b'\n') {
            self.consume(1);
        }
        record.line = self.line;
        record.ends.clear();
        loop {
            while self.peek()?.is_some_and(|byte| matches!(byte, b' ' | b'\t') && byte != self.delimiter) {
                self.consume(1);
            }
            match self.peek()? {
                None => return Ok(false),
                Some(b'\r' | b'\n') if record.ends.is_empty() => {
                    self.consume(1);
                    record.ends.push((0, false));
                    return Ok(true);
                }
                Some(first) if self.read_field(record, first == b'"' && self.quoting != Quoting::None)? => {
                    return Ok(true);
                }
                Some(_) => {}
            }
        }
    }

    /// Returns whether the field ends its record.
    fn read_field(&mut self, record: &mut Record, is_quoted: bool) -> Result<bool, Refusal> {
        let position = Position { line: self.line, column: 1 };
        let malformed = |fault: &str| Err(Refusal::unreadable(MALFORMED, fault).at(position));
        let (start, mut consumed) = (record.length(), 0);
        let mut end = start;
        let ends_record = loop {
            if end + record.ends.len() > MAX_RECORD_BYTES {
                return Err(record_too_long(MAX_RECORD_BYTES, record.line, "is a quote left open?"));
            } else if end == record.bytes.len() {
                record.bytes.resize(2 * end + 256, 0);
            }
            let input = self.text.fill_buf().map_err(unreadable)?;
            if input.is_empty() {
                return malformed("a quote opens on this line and never closes; is the file cut short?");
            }
            let (result, read, written) = self.tokenizer.read_field(input, &mut record.bytes[end..]);
            self.consume(read);
            (consumed, end) = (consumed + read, end + written);
            if let ReadFieldResult::Field { record_end } = result {
                break record_end;
            }
        };
        let quotes = || record.bytes[start..end].iter().filter(|&&byte| byte == b'"').count();
        // A quoted field takes its text, an escape for each quote in that, two quotes around it and a delimiter.
        if is_quoted && consumed < end - start + quotes() + 3 || self.quoting == Quoting::None && quotes() % 2 == 1 {
            return malformed(
                "a field goes on after its closing quote; double the quotes inside it, or name the `delimiter`",
            );
        }
        record.ends.push((end, is_quoted));
        Ok(ends_record)
    }

    fn peek(&mut self) -> Result<Option<u8>, Refusal> {
        Ok(self.text.fill_buf().map_err(unreadable)?.first().copied())
    }

    fn consume(&mut self, length: usize) {
        for &byte in &self.text.buffer()[..length] {
            self.line += u64::from(byte == b'\r' || byte == b'\n' && self.last_byte != b'\r');
            self.last_byte = byte;
        }
        self.text.consume(length);
    }
}
