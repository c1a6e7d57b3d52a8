//! SQL as a row of words. Unlike the parser, this reads any dialect, and statements that we do not know.

use crate::refusal::{Position, Refusal};

/// What Databricks puts between the cells of an exported notebook, which need no semicolon.
const NEXT_CELL: &str = "-- COMMAND ----------";

#[derive(Clone, Copy, Debug)]
pub struct Word<'a> {
    pub kind: Kind,
    /// With its quotes.
    pub text: &'a str,
    /// In bytes, from the start of the SQL.
    pub start: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, a name or a number.
    Plain,
    Backticked,
    DoubleQuoted,
    Text,
    Symbol,
    /// Of a statement.
    End,
}

impl Word<'_> {
    /// Whether it is this keyword or symbol.
    pub fn is(&self, spelling: &str) -> bool {
        self.text.eq_ignore_ascii_case(spelling)
    }

    pub fn is_any(&self, spellings: &[&str]) -> bool {
        spellings.iter().any(|spelling| self.is(spelling))
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// The name that it spells, if it can be one.
    pub fn name(&self) -> Option<&str> {
        match self.kind {
            Kind::Plain => Some(self.text),
            Kind::Backticked | Kind::DoubleQuoted => Some(&self.text[1..self.text.len() - 1]),
            Kind::Text | Kind::Symbol | Kind::End => None,
        }
    }
}

/// Without comments. A quote or a comment that is left open is refused, as it would swallow all that follows.
pub fn words(sql: &str) -> impl Iterator<Item = Result<Word<'_>, Refusal>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        loop {
            let rest = sql[start..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            let at = sql.len() - rest.len();
            let (kind, length) = next(rest, rest.chars().next()?);
            start = length.map_or(sql.len(), |length| at + length);
            match (kind, length) {
                (_, None) => {
                    let message = "a quote or a comment starts here, and never ends";
                    return Some(Err(Refusal::wrong("invalid_sql", message).at(position(sql, at))));
                }
                (Some(kind), Some(length)) => return Some(Ok(Word { kind, text: &rest[..length], start: at })),
                (None, Some(_)) => {}
            }
        }
    })
}

/// The kind of what `text` starts with, unless that is a comment, and its length, if it ends.
fn next(text: &str, first: char) -> (Option<Kind>, Option<usize>) {
    let line = || Some(text.find('\n').unwrap_or(text.len()));
    let enclosed = |opening: usize, closing: &str| text[opening..].find(closing).map(|at| opening + at + closing.len());
    match text.as_bytes() {
        _ if text.starts_with(NEXT_CELL) => (Some(Kind::End), line()),
        [b'-', b'-', ..] => (None, line()),
        [b'/', b'*', ..] => (None, nested_comment(text)),
        [b';', ..] => (Some(Kind::End), Some(1)),
        [b'`', ..] => (Some(Kind::Backticked), enclosed(1, "`")),
        [b'"', ..] => (Some(Kind::DoubleQuoted), escaped(text)),
        [b'\'', ..] => (Some(Kind::Text), escaped(text)),
        [b'r' | b'R', b'\'' | b'"', ..] => (Some(Kind::Text), enclosed(2, &text[1..2])),
        [b'$', b'$', ..] => (Some(Kind::Text), enclosed(2, "$$")),
        _ => match plain(text) {
            0 => (Some(Kind::Symbol), Some(first.len_utf8())),
            length => (Some(Kind::Plain), Some(length)),
        },
    }
}

/// A `${variable}` is part of the word in which it stands.
fn plain(text: &str) -> usize {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let mut rest = text.trim_start_matches(is_letter);
    while let Some(inside) = rest.strip_prefix("${") {
        let closed = inside.trim_start_matches(|c| is_letter(c) || ":.".contains(c)).strip_prefix('}');
        let Some(after) = closed else { break };
        rest = after.trim_start_matches(is_letter);
    }
    text.len() - rest.len()
}

fn escaped(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    let (_, quote) = bytes.next()?;
    loop {
        match bytes.next()? {
            (_, b'\\') => drop(bytes.next()),
            (at, byte) if byte == quote => return Some(at + 1),
            _ => {}
        }
    }
}

fn nested_comment(text: &str) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        (depth, at) = match text.as_bytes().get(at..at + 2)? {
            b"/*" => (depth + 1, at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}

fn position(sql: &str, offset: usize) -> Position {
    let line_start = sql[..offset].rfind('\n').map_or(0, |at| at + 1);
    let (line, column) = (sql[..offset].matches('\n').count(), sql[line_start..offset].chars().count());
    Position { line: line as u64 + 1, column: column as u64 + 1 }
}

/// SQL whose names are in double quotes, with backticks in their place, as Spark wants them.
pub fn backticked(sql: &str) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for word in words(sql).flatten().filter(|word| word.kind == Kind::DoubleQuoted) {
        result.extend([&sql[copied..word.start], "`", word.name().unwrap_or_default(), "`"]);
        copied = word.end();
    }
    result + &sql[copied..]
}
