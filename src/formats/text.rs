//! What CSV and JSON share: decoded text, and two passes over its rows, to find the columns' types and then the values.

use std::io::{BufReader, Cursor, Read};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::column_types::{Conventions, Evidence, Parser, Syntax};
use super::{Decompressed, Detected, Reader, Source, TableFile, distinct_names, parallel, unreadable};
use crate::types::cancel::Cancel;
use crate::types::limits::Limits;
use crate::types::refusal::{Position, Refusal};
use crate::types::units::Bytes;
use crate::types::{DataType, Field};

/// A batch ends with the record that takes it past this much text.
pub const BATCH_BYTES: usize = 256 << 10;
pub const MAX_RECORD_BYTES: usize = 16 << 20;
/// The batches of a file this small are kept between the passes, so that it is tokenised only once.
const MAX_KEPT_BYTES: usize = 16 << 20;
const HEAD_BYTES: u64 = 64 << 10;
/// One thread tokenises the text, and cannot feed more than these.
const MAX_THREADS: usize = 8;

/// Text that can be read from its start any number of times.
#[derive(Clone)]
pub enum Text {
    File { source: Source, encoding: &'static Encoding, limits: Limits, cancel: Cancel },
    InMemory(Arc<[u8]>),
}

/// Valid UTF-8, with a line end added at its end.
pub type TextReader = BufReader<Box<dyn Read + Send>>;

impl Text {
    pub fn open(&self) -> Result<TextReader, Refusal> {
        Ok(BufReader::new(Box::new(self.decoded()?.chain(&b"\n"[..]))))
    }

    pub fn head(&self) -> Result<String, Refusal> {
        let mut head = Vec::new();
        self.decoded()?.take(HEAD_BYTES).read_to_end(&mut head).map_err(unreadable)?;
        Ok(String::from_utf8_lossy(&head).into_owned())
    }

    fn decoded(&self) -> Result<Box<dyn Read + Send>, Refusal> {
        Ok(match self {
            Self::File { source, encoding, limits, cancel } => {
                let bytes = Decompressed::open(source, *limits, cancel)?;
                let mut decoder = DecodeReaderBytesBuilder::new();
                Box::new(decoder.encoding(Some(encoding)).bom_override(true).strip_bom(true).build(bytes))
            }
            Self::InMemory(text) => Box::new(Cursor::new(Arc::clone(text))),
        })
    }
}

pub fn record_too_long(max_bytes: usize, line: u64, advice: &str) -> Refusal {
    let message = format!("a record runs on for over {}; {advice}", Bytes(max_bytes as f64));
    Refusal::too_large("file_too_complex", message).at(Position { line, column: 1 })
}

/// Rows as they are tokenised. A column whose type is still to be found is a `Utf8` array.
pub struct Batch {
    pub first_row: u64,
    pub columns: Vec<ArrayRef>,
    /// The line on which each row starts.
    pub lines: Vec<u64>,
}

impl Batch {
    /// Its rows that start above `line`, if there are any.
    fn above(mut self, line: u64) -> Option<Self> {
        let rows = self.lines.partition_point(|&start| start < line);
        self.lines.truncate(rows);
        self.columns.iter_mut().for_each(|column| *column = column.slice(0, rows));
        (rows > 0).then_some(self)
    }
}

/// What the first pass has found.
struct Survey {
    columns: Vec<Evidence>,
    rows: u64,
    /// The line and the first field of the last row.
    last_row: (u64, String),
    kept: Option<Vec<Batch>>,
    bytes: usize,
}

impl<'a> Reader<'a> {
    /// Finds the type of each of the `fields` that is a string, from all its values.
    pub(super) fn with_types<Batches: Iterator<Item = Result<Batch, Refusal>> + Send>(
        &self,
        mut fields: Vec<Field>,
        syntax: Syntax,
        mut detected: Detected,
        batches: impl Fn() -> Result<Batches, Refusal> + 'a,
    ) -> Result<TableFile<'a>, Refusal> {
        distinct_names(fields.iter_mut().map(|field| &mut field.name), &mut detected);
        let rows_above = move |line: u64| {
            batches().map(|all| all.filter_map(move |batch| batch.map(|batch| batch.above(line)).transpose()))
        };
        let mut end_line = u64::MAX;
        let mut survey = self.survey(fields.len(), syntax, rows_above(end_line)?)?;
        let may_have_totals = syntax != Syntax::Json && self.options.header.is_none() && !self.is_text(&fields[0].name);
        if may_have_totals && let Some(line) = line_of_totals(&survey, &mut detected) {
            end_line = line;
            survey = self.survey(fields.len(), syntax, rows_above(end_line)?)?;
        }
        let conventions = Conventions::new(&survey.columns, self.options, syntax);
        let mut parsers = Vec::new();
        for (field, evidence) in fields.iter_mut().zip(&survey.columns) {
            let is_text = self.is_text(&field.name);
            let parser = (field.data_type == DataType::String)
                .then(|| conventions.parser(&field.name, evidence, is_text, &mut detected))
                .transpose()?;
            parser.iter().for_each(|parser| field.data_type = parser.data_type.clone());
            parsers.push(parser);
        }
        let Survey { rows, kept, .. } = survey;
        let read = move |sink: super::Sink| {
            let parse = |(column, parser): (&ArrayRef, &Option<Parser>)| {
                parser.as_ref().map_or_else(|| Arc::clone(column), |parser| parser.parse(column.as_string()))
            };
            let feed = |batch: Batch| {
                sink(batch.first_row, &batch.columns.iter().zip(&parsers).map(parse).collect::<Vec<_>>())
            };
            match kept {
                Some(kept) => parallel::try_each(kept.into_iter().map(Ok), threads(), feed),
                None => parallel::try_each(rows_above(end_line)?, threads(), feed),
            }
        };
        Ok(TableFile { fields, rows, size: 0, layout: None, detected, read: Box::new(read) })
    }

    pub(super) fn is_text(&self, column: &str) -> bool {
        self.text_columns.contains(&column.to_lowercase())
    }

    fn survey(
        &self,
        width: usize,
        syntax: Syntax,
        batches: impl Iterator<Item = Result<Batch, Refusal>> + Send,
    ) -> Result<Survey, Refusal> {
        let columns = vec![Evidence::default(); width];
        let survey = Survey { columns, rows: 0, last_row: Default::default(), kept: Some(Vec::new()), bytes: 0 };
        let survey = Mutex::new(survey);
        let knows_null_words = syntax != Syntax::Json && self.options.null.is_none();
        parallel::try_each(batches, threads(), |batch| {
            let texts = || batch.columns.iter().map(|column| column.as_string_opt::<i32>());
            let evidence = texts().map(|texts| Some(Evidence::of(texts?, &batch.lines, syntax, knows_null_words)));
            let evidence: Vec<_> = evidence.collect();
            let label = texts().next().flatten().and_then(|texts| texts.iter().next_back()?).unwrap_or_default();
            let last_row = (batch.lines.last().copied().unwrap_or_default(), format!("{label:.40}"));

            let survey = &mut *survey.lock().unwrap_or_else(PoisonError::into_inner);
            survey.columns.iter_mut().zip(evidence).for_each(|(column, more)| column.join(more.unwrap_or_default()));
            survey.rows += batch.lines.len() as u64;
            survey.last_row = last_row.max(std::mem::take(&mut survey.last_row));
            survey.bytes += batch.columns.iter().map(|column| column.get_array_memory_size()).sum::<usize>();
            survey.kept.take_if(|_| survey.bytes > MAX_KEPT_BYTES);
            if let Some(kept) = &mut survey.kept {
                kept.push(batch);
            }
            Ok(())
        })?;
        Ok(survey.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

fn threads() -> usize {
    parallel::cores().min(MAX_THREADS)
}

/// The last row is a spreadsheet's totals if its label is the only word in a column of numbers or dates. In a column of
/// text the label may be a value like any other, so that row is counted.
fn line_of_totals(survey: &Survey, detected: &mut Detected) -> Option<u64> {
    const LABELS: &str =
        "total totals totale totaal sum suma somme summe gesamt gesamtsumme gesamtergebnis итого 合计 总计 合計";
    let (line, label) = &survey.last_row;
    let is_label = |word: &str| LABELS.split_whitespace().any(|known| known == word);
    if !label.to_lowercase().split(|c: char| !c.is_alphabetic()).any(is_label) {
        return None;
    }
    if survey.columns[0].has_one_stray() {
        detected.note(format!("line {line} is skipped as a row of totals; `header=true` reads it as data"));
        return Some(*line);
    }
    detected.note(format!("line {line} starts with `{label}` and is counted; delete it if it is a row of totals"));
    None
}
