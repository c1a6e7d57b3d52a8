//! Splits CSV text into records and fields.
//!
//! The usual libraries read a file that ends inside quotes as if it were whole, and hide which fields were quoted.

use std::borrow::Cow;
use std::ops::Range;

use crate::refusal::{Position, Refusal};

/// The code of refusals that another way of [`Quoting`] might avoid.
pub const MALFORMED: &str = "malformed_csv";

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    /// `"say ""hi"""`, as RFC 4180 has it.
    Doubled,
    /// `"say \"hi\""`, as Spark writes by default.
    Backslash,
    /// As `Doubled`, but a field that goes on after its closing quote, like `"Weird Al" Yankovic`, is taken as it is.
    Loose,
}

#[derive(Clone, Copy)]
pub struct Syntax {
    /// An ASCII character.
    pub delimiter: u8,
    pub quoting: Quoting,
}

/// Where a field lies in its text, without its quotes or the spaces around it.
#[derive(Clone, Copy)]
pub struct Span {
    start: u32,
    end: u32,
    pub is_quoted: bool,
    has_escapes: bool,
}

impl Span {
    fn new(range: Range<usize>, is_quoted: bool, has_escapes: bool) -> Self {
        Self { start: range.start as u32, end: range.end as u32, is_quoted, has_escapes }
    }

    /// With any escapes still in it.
    pub fn raw(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }

    pub fn content(self, text: &str, quoting: Quoting) -> Cow<'_, str> {
        match quoting {
            _ if !self.has_escapes => self.raw(text).into(),
            Quoting::Backslash => self
                .raw(text)
                .split("\\\\")
                .map(|part| part.replace("\\\"", "\""))
                .collect::<Vec<_>>()
                .join("\\")
                .into(),
            Quoting::Doubled | Quoting::Loose => self.raw(text).replace("\"\"", "\"").into(),
        }
    }
}

/// A place in a text, at the start of a record.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub offset: usize,
    pub line: u64,
}

pub struct Records<'a> {
    pub text: &'a str,
    /// No more text follows.
    pub is_complete: bool,
    pub syntax: Syntax,
    pub cursor: Cursor,
}

impl Records<'_> {
    /// Puts the next record's fields in `spans`. False, with the cursor unmoved, if no whole record is left.
    pub fn next(&mut self, spans: &mut Vec<Span>) -> Result<bool, Refusal> {
        let bytes = self.text.as_bytes();
        let Cursor { offset: mut at, mut line } = self.cursor;
        spans.clear();
        if at == bytes.len() {
            return Ok(false);
        }
        loop {
            at = self.after_spaces(at);
            let field = if bytes.get(at) == Some(&b'"') { self.quoted(at, line)? } else { Some(self.unquoted(at)) };
            let Some((span, end)) = field else { return Ok(false) };
            if span.is_quoted {
                line += line_ends(span.raw(self.text).as_bytes());
            }
            spans.push(span);
            let ending = match &bytes[end..] {
                [] | [b'\r'] if !self.is_complete => return Ok(false),
                [] => 0,
                [b'\r', b'\n', ..] => 2,
                [b'\r' | b'\n', ..] => 1,
                _ => {
                    at = end + 1;
                    continue;
                }
            };
            self.cursor = Cursor { offset: end + ending, line: line + 1 };
            return Ok(true);
        }
    }

    fn ends_field(&self, byte: u8) -> bool {
        byte == self.syntax.delimiter || byte == b'\n' || byte == b'\r'
    }

    fn after_spaces(&self, at: usize) -> usize {
        let is_space = |&&byte: &&u8| (byte == b' ' || byte == b'\t') && byte != self.syntax.delimiter;
        at + self.text.as_bytes()[at..].iter().take_while(is_space).count()
    }

    /// The field, and where its delimiter or line end is.
    fn unquoted(&self, start: usize) -> (Span, usize) {
        let rest = &self.text.as_bytes()[start..];
        let length = rest.iter().position(|&byte| self.ends_field(byte)).unwrap_or(rest.len());
        (Span::new(start..start + rest[..length].trim_ascii_end().len(), false, false), start + length)
    }

    /// `None` if the text ends first, and more of it follows.
    fn quoted(&self, opening: usize, line: u64) -> Result<Option<(Span, usize)>, Refusal> {
        let (bytes, quoting) = (self.text.as_bytes(), self.syntax.quoting);
        let fault = |fault: &str| {
            let line_start = self.text[..opening].rfind(['\n', '\r']).map_or(0, |end| end + 1);
            let position = Position { line, column: self.text[line_start..opening].chars().count() as u64 + 1 };
            Err(Refusal::unreadable(MALFORMED, fault).at(position))
        };
        let (mut at, mut has_escapes) = (opening + 1, false);
        loop {
            match bytes[at..] {
                [] if self.is_complete => {
                    return fault("the quote that opens here never closes; is the file cut short?");
                }
                [] => return Ok(None),
                [b'\\', b'"' | b'\\', ..] if quoting == Quoting::Backslash => (at, has_escapes) = (at + 2, true),
                [b'"', b'"', ..] if quoting != Quoting::Backslash => (at, has_escapes) = (at + 2, true),
                [b'"', ..] => break,
                _ => at += 1,
            }
        }
        let end = self.after_spaces(at + 1);
        if bytes.get(end).is_none_or(|&byte| self.ends_field(byte)) {
            Ok(Some((Span::new(opening + 1..at, true, has_escapes), end)))
        } else if quoting == Quoting::Loose {
            Ok(Some(self.unquoted(opening)))
        } else {
            fault(
                "the field that starts here goes on after its closing quote; double the quotes inside it, or name the `delimiter`",
            )
        }
    }
}

fn line_ends(bytes: &[u8]) -> u64 {
    let is_end = |at: &usize| bytes[*at] == b'\n' || bytes[*at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
    (0..bytes.len()).filter(is_end).count() as u64
}
