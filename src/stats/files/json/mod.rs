//! JSON Lines; also objects that span several lines, and one array of objects.

mod shape;
mod tree;

use std::ops::Range;
use std::sync::Mutex;

use encoding_rs::Encoding;

use self::shape::Members;
use self::tree::{Json, without_python_floats};
use super::text::{self, Feed, Text, Untyped};
use super::{Detected, Request, Scanned, Sink, check_values, check_width, distinct_names};
use crate::refusal::{Position, Refusal};
use crate::stats::Field;
use crate::stats::type_name::DEEPEST_TYPE;

/// Rows go to the sink in batches of about this many cells, and nested objects may make those so many times more.
const BATCH_CELLS: usize = 1 << 18;
const NESTED_FACTOR: usize = 32;
const LARGE_BATCH_BYTES: usize = 1 << 20;

pub fn starts_like_json(text: &str) -> bool {
    let text = text.trim_start();
    let inner = text.strip_prefix('[').map_or(text, str::trim_start);
    let has_broken_start = text.lines().nth(1).is_some_and(|line| line.starts_with("{\"") && line.ends_with('}'));
    // SQL Server's exports start `[id],[name]`.
    has_broken_start
        || inner.starts_with('{')
        || text.starts_with("//")
        || text.starts_with('[') && !inner.starts_with(char::is_alphabetic)
}

pub fn read<S: Sink>(
    request: &Request,
    encoding: &'static Encoding,
    start: impl Fn(&[Field], Option<u64>) -> S,
) -> Result<Scanned<S>, Refusal> {
    text::read(&JsonLines { request, encoding, large_batch: Mutex::new(()) }, request, Detected::new("json"), start)
}

struct JsonLines<'a> {
    request: &'a Request<'a>,
    encoding: &'static Encoding,
    /// Parsed records take up to thirty times their text, so threads take turns at very long ones.
    large_batch: Mutex<()>,
}

struct Batch {
    text: String,
    first_row: u64,
    /// Each with the line on which it starts.
    records: Vec<(Range<usize>, u64)>,
}

/// Finds where records start and end by their brackets alone, so that other threads can parse them.
struct Splitter {
    line: u64,
    is_in_array: bool,
}

impl Splitter {
    /// Returns the length of the whole records at the start of `text`.
    fn split(
        &mut self,
        text: &str,
        is_complete: bool,
        records: &mut Vec<(Range<usize>, u64)>,
    ) -> Result<usize, Refusal> {
        let (bytes, mut at) = (text.as_bytes(), 0);
        while at < bytes.len() {
            match bytes[at..] {
                [b'\r' | b'/'] if !is_complete => break,
                [b'{', ..] => {
                    let Some((length, lines)) = self.object(&bytes[at..], is_complete)? else { break };
                    records.push((at..at + length, self.line));
                    self.line += lines;
                    at += length - 1;
                }
                [b'/', b'/', ..] => match text[at..].find(['\r', '\n']) {
                    Some(length) => at += length - 1,
                    None if is_complete => at = bytes.len() - 1,
                    None => break,
                },
                [b'\r', b'\n', ..] | [b' ' | b'\t' | b',', ..] => {}
                [b'\r' | b'\n', ..] => self.line += 1,
                [b'[', ..] if !self.is_in_array => self.is_in_array = true,
                [b']', ..] if self.is_in_array => self.is_in_array = false,
                _ => {
                    return Err(self.fault(&format!(
                        "each row must be a JSON object, but this one starts `{:.20}`",
                        text[at..].lines().next().unwrap_or("")
                    )));
                }
            }
            at += 1;
        }
        Ok(at)
    }

    /// The length of the object that `bytes` start with, and the line ends in it; `None` if more text is needed.
    fn object(&self, bytes: &[u8], is_complete: bool) -> Result<Option<(usize, u64)>, Refusal> {
        let (mut depth, mut lines, mut is_in_string, mut is_escaped) = (0, 0, false, false);
        for (at, &byte) in bytes.iter().enumerate() {
            match byte {
                b'\n' if is_in_string => {
                    return Err(self.fault("a string in this record is cut short by the end of its line"));
                }
                _ if is_escaped => is_escaped = false,
                b'\\' => is_escaped = true,
                b'"' => is_in_string = !is_in_string,
                _ if is_in_string => {}
                b'\n' => lines += 1,

                b'{' | b'[' if depth > DEEPEST_TYPE => {
                    let fault = format!("this record is nested more than {DEEPEST_TYPE} deep");
                    return Err(
                        Refusal::too_large("file_too_complex", fault).at(Position { line: self.line, column: 1 })
                    );
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => return Ok(Some((at + 1, lines))),
                b'}' | b']' => depth -= 1,
                _ => {}
            }
        }
        if is_complete { Err(self.fault("the record that starts here never ends; is it cut short?")) } else { Ok(None) }
    }

    fn fault(&self, fault: &str) -> Refusal {
        Refusal::unreadable("malformed_json", fault).at(Position { line: self.line, column: 1 })
    }
}

fn parse(record: &str, line: u64) -> Result<Json<'_>, Refusal> {
    serde_json::from_str(record).map_err(|error| {
        let position =
            Position { line: line + (error.line() as u64).saturating_sub(1), column: error.column().max(1) as u64 };
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        Refusal::unreadable("malformed_json", format!("this is not valid JSON: {cause}")).at(position)
    })
}

impl Untyped for JsonLines<'_> {
    type Batch = Batch;
    type Evidence = Members;
    type Plan = Members;

    fn batches(&self) -> Result<impl Iterator<Item = Result<Batch, Refusal>> + Send, Refusal> {
        let mut text = Text::open(self.request, self.encoding)?;
        let (mut splitter, mut next_row) = (Splitter { line: 1, is_in_array: false }, 0);
        Ok(std::iter::from_fn(move || {
            let (mut records, first_row) = (Vec::new(), next_row);
            let chunk = text.chunk(splitter.line, |text, is_complete| splitter.split(text, is_complete, &mut records));
            next_row += records.len() as u64;
            match chunk.transpose() {
                None if splitter.is_in_array => {
                    Some(Err(splitter.fault("the array of rows never closes; is the file cut short?")))
                }
                chunk => Some(chunk?.map(|text| Batch { text, first_row, records })),
            }
        }))
    }

    fn examine(&self, batch: &Batch, feed: Option<(&Members, Feed)>) -> Result<Members, Refusal> {
        let _turn = (batch.text.len() > LARGE_BATCH_BYTES).then(|| self.large_batch.lock());
        let texts: Vec<_> =
            batch.records.iter().map(|(range, _)| without_python_floats(&batch.text[range.clone()])).collect();
        let rows = texts.iter().zip(&batch.records).map(|(text, &(_, line))| parse(text, line));
        let rows: Vec<Json> = rows.collect::<Result<_, _>>()?;
        let mut members = Members::default();
        for (row, number) in rows.iter().zip(batch.first_row..) {
            if let Json::Object(entries) = row {
                members.add(entries, number);
            }
        }
        let Some((plan, feed)) = feed else { return Ok(members) };
        let leaves = plan.leaves();
        check_values((batch.first_row + rows.len() as u64).saturating_mul(leaves as u64), self.request.size)?;
        let at_a_time = BATCH_CELLS.div_ceil(leaves);
        for (rows, first_row) in rows.chunks(at_a_time).zip((batch.first_row..).step_by(at_a_time)) {
            self.request.cancel.check()?;
            feed(first_row, &plan.cells(&rows.iter().collect::<Vec<_>>(), &mut (NESTED_FACTOR * BATCH_CELLS))?);
        }
        Ok(members)
    }

    fn join(&self, members: &mut Members, more: Members) -> Result<(), Refusal> {
        members.join(more);
        check_width(members.leaves().max(1), self.request.limits)
    }

    fn plan(&self, members: &Members, detected: &mut Detected) -> Result<(Members, Vec<Field>), Refusal> {
        check_width(members.leaves(), self.request.limits)?;
        let plan = members.clone().with_text(|key| self.request.is_text(key));
        let plan = plan.with_date_order(self.request.options.date_order, detected)?;
        let mut fields = plan.fields();
        distinct_names(fields.iter_mut().map(|field| &mut field.name), detected);
        Ok((plan, fields))
    }
}
