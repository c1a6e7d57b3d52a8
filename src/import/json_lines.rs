//! Reads logs in JSON Lines, in bounded memory.

use std::io::{BufRead, BufReader, Read};

use serde::Deserialize;

use crate::formats::unreadable;
use crate::types::refusal::{Position, Refusal};
use crate::types::units::Bytes;

/// An event holds a whole query plan, twice.
const MAX_LINE_BYTES: u64 = 256 << 20;

pub struct Lines<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    number: u64,
}

pub struct Line<'a> {
    pub bytes: &'a [u8],
    number: u64,
    /// Only the last line of a file may lack its end.
    pub has_end: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(bytes: R) -> Self {
        Self { reader: BufReader::with_capacity(256 << 10, bytes), line: Vec::new(), number: 0 }
    }

    /// The next line that is not blank.
    pub fn next(&mut self) -> Result<Option<Line<'_>>, Refusal> {
        self.line.clear();
        while self.line.trim_ascii().is_empty() {
            self.line.clear();
            self.number += 1;
            let length =
                (&mut self.reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line).map_err(unreadable)?;
            if length == 0 {
                return Ok(None);
            } else if length as u64 == MAX_LINE_BYTES {
                let message = format!("a line is longer than {}", Bytes(MAX_LINE_BYTES as f64));
                return Err(
                    Refusal::too_large("file_too_complex", message).at(Position { line: self.number, column: 1 })
                );
            }
        }
        let bytes = self.line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&self.line).trim_ascii();
        Ok(Some(Line { bytes, number: self.number, has_end: self.line.ends_with(b"\n") }))
    }
}

impl<'a> Line<'a> {
    pub fn read<T: Deserialize<'a>>(&self) -> Result<T, Refusal> {
        serde_json::from_slice(self.bytes).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
            let position = Position { line: self.number, column: error.column().max(1) as u64 };
            Refusal::unreadable("unreadable_file", format!("the log is damaged or cut short: {cause:.200}"))
                .at(position)
        })
    }
}

/// The name of the first field, if `head` starts an object.
pub fn first_key(head: &[u8]) -> Option<&str> {
    let inside = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head).trim_ascii_start().strip_prefix(b"{")?;
    str::from_utf8(inside.trim_ascii_start().strip_prefix(b"\"")?.split(|byte| *byte == b'"').next()?).ok()
}
