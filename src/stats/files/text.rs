//! What CSV and JSON share: decoded text in chunks of whole records, and types that follow from the values.

use std::sync::{Mutex, PoisonError};

use encoding_rs::{Decoder, DecoderResult, Encoding};

use super::encoding::UNKNOWN_ENCODING;
use super::packed::Unpacked;
use super::{Detected, Request, Scanned, Sink, parallel};
use crate::limits::Limits;
use crate::refusal::{Position, Refusal};
use crate::stats::cells::Cells;
use crate::stats::{DataType, Field};
use crate::units::Bytes;

const CHUNK_BYTES: usize = 256 << 10;
const LONGEST_RECORD: usize = 16 << 20;

pub struct Text {
    bytes: Unpacked,
    decoder: Decoder,
    /// Decoded, but not yet taken.
    pub pending: String,
    /// Nothing follows what is pending.
    pub is_complete: bool,
    decoded_bytes: usize,
    pub limits: Limits,
}

impl Text {
    pub fn open(request: &Request, encoding: &'static Encoding) -> Result<Self, Refusal> {
        let (bytes, decoder) = (Unpacked::open(request)?, encoding.new_decoder_with_bom_removal());
        let mut text = Self {
            bytes,
            decoder,
            pending: String::new(),
            is_complete: false,
            decoded_bytes: 0,
            limits: request.limits,
        };
        text.decode(CHUNK_BYTES)?;
        Ok(text)
    }

    /// Takes the next chunk. `split` finds the whole records at the start of what is pending, from `line` on, and
    /// returns their length. It must take all, or fail, once the text is complete.
    pub fn chunk(
        &mut self,
        line: u64,
        mut split: impl FnMut(&str, bool) -> Result<usize, Refusal>,
    ) -> Result<Option<String>, Refusal> {
        if self.pending.len() < CHUNK_BYTES / 2 {
            self.decode(CHUNK_BYTES)?;
        }
        while !self.pending.is_empty() {
            match split(&self.pending, self.is_complete)? {
                0 => self.grow(line)?,
                length => {
                    let rest = self.pending.split_off(length);
                    return Ok(Some(std::mem::replace(&mut self.pending, rest)));
                }
            }
        }
        Ok(None)
    }

    /// Doubles what is pending, because the record on `line` does not end within it.
    pub fn grow(&mut self, line: u64) -> Result<(), Refusal> {
        if self.pending.len() >= LONGEST_RECORD || self.is_complete {
            let fault = format!(
                "a record runs on for over {}; is a quote or a bracket left open?",
                Bytes(LONGEST_RECORD as f64)
            );
            return Err(Refusal::too_large("file_too_complex", fault).at(Position { line, column: 1 }));
        }
        self.decode(self.pending.len().clamp(CHUNK_BYTES, LONGEST_RECORD / 8))
    }

    fn decode(&mut self, length: usize) -> Result<(), Refusal> {
        if self.is_complete {
            return Ok(());
        }
        let block = self.bytes.block(length)?;
        self.is_complete = block.len() < length;
        self.pending.reserve(self.decoder.max_utf8_buffer_length_without_replacement(block.len()).unwrap_or(0));
        let (result, read) =
            self.decoder.decode_to_string_without_replacement(&block, &mut self.pending, self.is_complete);
        self.decoded_bytes += read;
        if result == DecoderResult::InputEmpty {
            return Ok(());
        }
        let fault =
            format!("the text is not valid {} near byte {}", self.decoder.encoding().name(), self.decoded_bytes);
        Err(Refusal::unreadable(
            UNKNOWN_ENCODING,
            format!("{fault}: it is damaged, cut short or in another `encoding`"),
        ))
    }
}

/// A format that states no types.
pub trait Untyped: Sync {
    type Batch: Send;
    /// What some rows show of the types.
    type Evidence: Send + Default;
    /// How to read each column.
    type Plan: Sync + PartialEq;

    fn batches(&self) -> Result<impl Iterator<Item = Result<Self::Batch, Refusal>> + Send, Refusal>;

    /// Given a plan, also hands the rows to the sink; a value that does not fit the plan is null there.
    fn examine(&self, batch: &Self::Batch, feed: Option<(&Self::Plan, Feed)>) -> Result<Self::Evidence, Refusal>;

    /// The order in which evidence is joined makes no difference.
    fn join(&self, evidence: &mut Self::Evidence, more: Self::Evidence) -> Result<(), Refusal>;

    fn plan(&self, evidence: &Self::Evidence, detected: &mut Detected) -> Result<(Self::Plan, Vec<Field>), Refusal>;
}

/// Takes a batch's first row and its cells.
pub type Feed<'a> = &'a dyn Fn(u64, &[Cells]);

/// Reads by the types of the first batch, and weighs all values on the way. Only if those call for other types is the
/// file read a second time.
pub fn read<F: Untyped, S: Sink>(
    format: &F,
    request: &Request,
    mut detected: Detected,
    start: impl Fn(&[Field], Option<u64>) -> S,
) -> Result<Scanned<S>, Refusal> {
    let first = format.batches()?.next().map(|batch| format.examine(&batch?, None)).transpose()?;
    let guess = format.plan(&first.unwrap_or_default(), &mut Detected::default()).ok();
    let guess = guess.map(|(plan, fields)| (plan, start(&fields, None)));
    let evidence = pass(format, guess.as_ref())?;
    let (plan, fields) = format.plan(&evidence, &mut detected)?;
    for name in &request.options.text_columns {
        if !fields.iter().any(|field| field.is_called(name)) {
            let refusal =
                Refusal::wrong("unknown_column", format!("`text_columns` names `{name:.60}`, which the file lacks"));
            return Err(refusal.suggesting(name, fields.iter().map(|field| &field.name)));
        }
    }
    let sink = match guess.filter(|(guessed, _)| *guessed == plan) {
        Some((_, sink)) => sink,
        None => {
            let settled = (plan, start(&fields, None));
            pass(format, Some(&settled))?;
            settled.1
        }
    };
    Ok(Scanned { sink, detected, size: request.size, layout: None })
}

fn pass<F: Untyped>(format: &F, reading: Option<&(F::Plan, impl Sink)>) -> Result<F::Evidence, Refusal> {
    /// One thread splits the text, and cannot feed more than these.
    const MOST_THREADS: usize = 8;
    let evidence = Mutex::new(F::Evidence::default());
    parallel::try_each(format.batches()?, parallel::cores().min(MOST_THREADS), |batch| {
        let more = match reading {
            Some((plan, sink)) => format.examine(&batch, Some((plan, &|first_row, cells| sink.add(first_row, cells)))),
            None => format.examine(&batch, None),
        }?;
        format.join(&mut evidence.lock().unwrap_or_else(PoisonError::into_inner), more)
    })?;
    Ok(evidence.into_inner().unwrap_or_else(PoisonError::into_inner))
}

impl Request<'_> {
    /// Whether the sender, or the table's earlier files, make this column text whatever it looks like.
    pub fn is_text(&self, column: &str) -> bool {
        let column = column.to_lowercase();
        self.known.get(&column) == Some(&DataType::String)
            || self.options.text_columns.iter().any(|name| name.to_lowercase() == column)
    }
}
