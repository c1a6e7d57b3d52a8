//! Tokenises JSON records with `arrow_json`, and walks the tape of tokens that it makes of them.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::io::BufRead;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_json::ReaderBuilder;
use arrow_json::reader::{ArrayDecoder, Decoder, DecoderContext, DecoderFactory, Tape, TapeElement};
use arrow_schema::{ArrowError, FieldRef};

use crate::formats::text::{BATCH_BYTES, Text, TextReader, record_too_long};
use crate::formats::unreadable;
use crate::types::refusal::{Position, Refusal};

/// One value on a tape.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    pub tape: &'a Tape<'a>,
    pub at: u32,
}

impl<'a> Json<'a> {
    /// Python writes `NaN` for a missing value, and `Infinity`. JSON has neither, and both count as null.
    pub fn token(self) -> TapeElement {
        match self.tape.get(self.at) {
            TapeElement::Number(text) if self.tape.get_string(text).ends_with(['N', 'y']) => TapeElement::Null,
            token => token,
        }
    }

    pub fn as_str(self) -> Option<&'a str> {
        if let TapeElement::String(text) = self.token() { Some(self.tape.get_string(text)) } else { None }
    }

    /// A string's content, and any other value's JSON.
    pub fn text(self) -> Cow<'a, str> {
        self.as_str().map_or_else(|| self.to_string().into(), Cow::from)
    }

    pub fn is_object(self) -> bool {
        matches!(self.token(), TapeElement::StartObject(_))
    }

    pub fn is_array(self) -> bool {
        matches!(self.token(), TapeElement::StartList(_))
    }

    /// An array's items, or an object's keys and values in turn. Other values have none.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let end = if let TapeElement::StartList(end) | TapeElement::StartObject(end) = self.token() { end } else { 0 };
        let places =
            std::iter::successors(Some(self.at + 1), move |&at| (at < end).then(|| self.tape.next(at, "").ok())?);
        places.take_while(move |&at| at < end).map(move |at| Self { at, ..self })
    }

    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let keys = self.items().step_by(2).filter(move |_| self.is_object());
        keys.map(|key| (key.as_str().unwrap_or_default(), Self { at: key.at + 1, ..key }))
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.entries().find(|(found, _)| *found == key).map(|(_, value)| value)
    }

    /// How deep it nests, and how many objects it holds. This does not recurse, so it is safe on any value.
    pub fn depth_and_objects(self) -> (usize, usize) {
        let (mut depth, mut deepest, mut objects) = (0, 0, 0);
        for token in (self.at..self.tape.next(self.at, "").unwrap_or_default()).map(|at| self.tape.get(at)) {
            match token {
                TapeElement::StartObject(_) => (depth, objects) = (depth + 1, objects + 1),
                TapeElement::StartList(_) => depth += 1,
                TapeElement::EndObject(_) | TapeElement::EndList(_) => depth -= 1,
                _ => {}
            }
            deepest = deepest.max(depth);
        }
        (deepest, objects)
    }
}

/// As compact JSON.
impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (open, close) = match self.token() {
            TapeElement::StartObject(_) => ('{', '}'),
            TapeElement::StartList(_) => ('[', ']'),
            TapeElement::String(text) => return write!(f, "{}", serde_json::Value::from(self.tape.get_string(text))),
            TapeElement::Number(text) => return f.write_str(self.tape.get_string(text)),
            TapeElement::True => return f.write_str("true"),
            TapeElement::False => return f.write_str("false"),
            _ => return f.write_str("null"),
        };
        f.write_char(open)?;
        for (index, item) in self.items().enumerate() {
            let separator = if open == '{' && index % 2 == 1 { ":" } else { "," };
            write!(f, "{}{item}", if index == 0 { "" } else { separator })?;
        }
        f.write_char(close)
    }
}

/// Makes the array of a field from its values. It is given the library's own decoder for that field.
pub type Decode = dyn Fn(&FieldRef, &mut dyn ArrayDecoder, &Tape, &[u32]) -> Result<ArrayRef, ArrowError> + Send + Sync;

struct Factory(Arc<Decode>);

struct FieldDecoder {
    field: FieldRef,
    builtin: Box<dyn ArrayDecoder>,
    decode: Arc<Decode>,
}

impl fmt::Debug for Factory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Factory")
    }
}

impl DecoderFactory for Factory {
    fn make_default_decoder(
        &self,
        context: &DecoderContext,
        field: &FieldRef,
        is_nullable: bool,
    ) -> Result<Option<Box<dyn ArrayDecoder>>, ArrowError> {
        let builtin = context.make_builtin_decoder(field, is_nullable)?;
        Ok(Some(Box::new(FieldDecoder { field: Arc::clone(field), builtin, decode: Arc::clone(&self.0) })))
    }
}

impl ArrayDecoder for FieldDecoder {
    fn decode(&mut self, tape: &Tape<'_>, places: &[u32]) -> Result<ArrayRef, ArrowError> {
        (self.decode)(&self.field, &mut *self.builtin, tape, places)
    }
}

/// The objects of a text, in batches. Between them may stand commas, `//` comments and the brackets of one array.
pub struct Records {
    text: TextReader,
    decoder: Decoder,
    batch_rows: usize,
    max_record_bytes: usize,
    pub line: u64,
    /// `Some` once an array has opened, and `Some(false)` once it has closed.
    pub is_in_array: Option<bool>,
}

impl Records {
    pub fn new(
        text: &Text,
        schema: ReaderBuilder,
        decode: Arc<Decode>,
        batch_rows: usize,
        max_record_bytes: usize,
    ) -> Result<Self, Refusal> {
        let builder = schema.with_batch_size(batch_rows).with_allow_non_finite_floats(true);
        let decoder = builder.with_decoder_factory(Arc::new(Factory(decode))).build_decoder();
        let decoder = decoder.map_err(|error| malformed(error, 1))?;
        Ok(Self { text: text.open()?, decoder, batch_rows, max_record_bytes, line: 1, is_in_array: None })
    }

    /// The next rows, and the line on which each starts.
    pub fn next_batch(&mut self) -> Result<Option<(RecordBatch, Vec<u64>)>, Refusal> {
        let (mut lines, mut bytes) = (Vec::new(), 0);
        while lines.len() < self.batch_rows && bytes < BATCH_BYTES && self.find_record()? {
            lines.push(self.line);
            bytes += self.read_record()?;
        }
        let batch = self.decoder.flush().map_err(|error| malformed(error, lines.first().copied().unwrap_or(1)))?;
        Ok(batch.map(|batch| (batch, lines)))
    }

    /// Moves to the start of the next record. False at the end of the text.
    pub fn find_record(&mut self) -> Result<bool, Refusal> {
        let mut is_in_comment = false;
        loop {
            let pending = self.text.fill_buf().map_err(unreadable)?;
            match (pending.first(), self.is_in_array) {
                (None, Some(true)) => {
                    return Err(fault("the array of rows never closes; is the file cut short?", self.line - 1));
                }
                (None, _) => return Ok(false),
                (Some(&end @ (b'\n' | b'\r')), _) => {
                    (self.line, is_in_comment) = (self.line + u64::from(end == b'\n'), false)
                }
                _ if is_in_comment => {}
                (Some(b'{'), _) => return Ok(true),
                (Some(b' ' | b'\t' | b','), _) => {}
                (Some(b'/'), _) => is_in_comment = true,
                (Some(b'['), None | Some(false)) => self.is_in_array = Some(true),
                (Some(b']'), Some(true)) => self.is_in_array = Some(false),
                _ => {
                    let start = String::from_utf8_lossy(pending);
                    let found = format!("this one starts `{:.20}`", start.lines().next().unwrap_or_default());
                    let advice = "pandas writes such rows with `to_json(orient=\"records\")`";
                    return Err(fault(&format!("each row must be a JSON object, but {found}; {advice}"), self.line));
                }
            }
            self.text.consume(1);
        }
    }

    /// Returns the record's length. The text is fed up to each closing brace, so that no other record is begun.
    fn read_record(&mut self) -> Result<usize, Refusal> {
        let (line, mut length) = (self.line, 0);
        while length == 0 || self.decoder.has_partial_record() {
            let pending = self.text.fill_buf().map_err(unreadable)?;
            let Some(piece) = pending.split_inclusive(|&byte| byte == b'}').next() else {
                return Err(fault("the record that starts here never ends; is it cut short?", line));
            };
            let read = self.decoder.decode(piece).map_err(|error| malformed(error, line))?;
            self.line += piece[..read].iter().filter(|&&byte| byte == b'\n').count() as u64;
            self.text.consume(read);
            length += read;
            if length > self.max_record_bytes {
                let advice = "write one row on each line, as pandas' `to_json(orient=\"records\", lines=True)` does";
                return Err(record_too_long(self.max_record_bytes, line, advice));
            }
        }
        Ok(length)
    }
}

fn malformed(error: ArrowError, line: u64) -> Refusal {
    let cause = match error {
        ArrowError::ExternalError(error) if error.is::<Refusal>() => {
            return error
                .downcast::<Refusal>()
                .map_or_else(|error| fault(&error.to_string(), line), |refusal| *refusal);
        }
        ArrowError::JsonError(cause) => cause,
        other => other.to_string(),
    };
    fault(&format!("the record that starts here, or one soon after, is not valid JSON: {cause:.200}"), line)
}

fn fault(message: &str, line: u64) -> Refusal {
    Refusal::unreadable("malformed_json", message).at(Position { line, column: 1 })
}
