//! CSV as people save it. What cannot be read in exactly one way is refused, with the option that settles it.

mod columns;
mod dialect;
mod records;

use encoding_rs::Encoding;

use self::columns::{Conventions, Evidence, Reading, is_typed};
use self::dialect::Dialect;
use self::records::{Cursor, MALFORMED, Quoting, Records, Span};
use super::text::{self, Feed, Text, Untyped};
use super::{Detected, Request, Scanned, Sink, distinct_names};
use crate::refusal::{Position, Refusal};
use crate::stats::Field;

pub fn read<S: Sink>(
    request: &Request,
    encoding: &'static Encoding,
    start: impl Fn(&[Field], Option<u64>) -> S,
) -> Result<Scanned<S>, Refusal> {
    let attempt = |quoting| {
        let dialect = Dialect::sniff(Text::open(request, encoding)?, request.options, quoting)?;
        let mut detected = Detected {
            delimiter: Some(char::from(dialect.syntax.delimiter).into()),
            header: Some(dialect.header.is_some()),
            skip_rows: Some(dialect.skipped_lines as usize),
            ..Detected::new("csv")
        };
        let mut names = dialect.header.clone().unwrap_or_else(|| vec![String::new(); dialect.width]);
        distinct_names(names.iter_mut(), &mut detected);
        if dialect.has_units {
            detected.note("the row under the header was skipped, as one of units; `header=true` keeps it".into());
        }
        text::read(&Csv { request, encoding, dialect, names }, request, detected, &start)
    };
    // Nothing but a failure tells the ways of quoting apart. If all fail, the one that got furthest is believed.
    let mut complaint = None;
    for quoting in [Quoting::Doubled, Quoting::Backslash, Quoting::Loose] {
        match attempt(quoting) {
            Err(refusal) if refusal.code == MALFORMED => {
                let reach = |refusal: &Refusal| refusal.place.position.map(|position| position.line);
                complaint = complaint.filter(|earlier| reach(earlier) >= reach(&refusal)).or(Some(refusal));
            }
            outcome => return outcome,
        }
    }
    Err(complaint.expect("every attempt failed"))
}

struct Csv<'a> {
    request: &'a Request<'a>,
    encoding: &'static Encoding,
    dialect: Dialect,
    names: Vec<String>,
}

#[derive(Default)]
struct Batch {
    text: String,
    first_row: u64,
    /// Row after row, each as wide as the header.
    spans: Vec<Span>,
    /// On which each row starts.
    lines: Vec<u64>,
    totals_line: Option<u64>,
}

#[derive(Default)]
struct Survey {
    columns: Vec<Evidence>,
    rows: usize,
    totals_line: Option<u64>,
}

impl Csv<'_> {
    /// Moves whole records into the batch. Returns the place after them.
    fn split(&self, mut records: Records, batch: &mut Batch) -> Result<Cursor, Refusal> {
        let (text, width, mut spans) = (records.text, self.dialect.width, Vec::new());
        let is_empty = |span: &Span| span.raw(text).is_empty();
        loop {
            let line = records.cursor.line;
            if !records.next(&mut spans)? {
                return Ok(records.cursor);
            }
            // In a file of one column, quotes are the only way to write a null.
            let is_blank = spans.iter().all(is_empty) && !(width == 1 && spans[0].is_quoted);
            let fits = spans.get(width..).is_some_and(|beyond| beyond.iter().all(is_empty));
            let is_comment = !fits && spans[0].raw(text).starts_with('#');
            // Files joined end to end repeat their header.
            let is_header = |names: &Vec<String>| {
                names.iter().zip(&spans).all(|(name, span)| name == span.raw(text).trim_start_matches('\u{feff}'))
            };
            if is_blank || is_comment || fits && width > 1 && self.dialect.header.as_ref().is_some_and(is_header) {
                continue;
            }
            if !fits {
                let above = if self.dialect.header.is_some() { "the header" } else { "the first row" };
                let fault = format!("this row has {} fields, but {above} has {width}", spans.len());
                let causes =
                    "the file is cut short, a field lacks its quotes, or `delimiter` or `skip_rows` must be given";
                return Err(
                    Refusal::unreadable(MALFORMED, format!("{fault}: {causes}")).at(Position { line, column: 1 })
                );
            }
            batch.spans.extend_from_slice(&spans[..width]);
            batch.lines.push(line);
        }
    }

    /// Drops a last row that sums up the others, as spreadsheets have: a label that no other row has, then numbers.
    fn drop_totals(&self, batch: &mut Batch) {
        const LABELS: [&str; 8] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计"];
        let is_labelled = |row: &[Span]| {
            LABELS.iter().any(|label| row[0].raw(&batch.text).trim_end_matches(':').eq_ignore_ascii_case(label))
        };
        let mut rows = batch.spans.chunks(self.dialect.width);
        let Some(last) = rows.next_back().filter(|last| is_labelled(last)) else { return };
        let mut sums = last[1..].iter().map(|span| span.raw(&batch.text)).filter(|cell| !cell.is_empty()).peekable();
        if sums.peek().is_some() && sums.all(is_typed) && rows.len() > 0 && !rows.any(is_labelled) {
            batch.spans.truncate(batch.spans.len() - self.dialect.width);
            batch.totals_line = batch.lines.pop();
        }
    }
}

impl Untyped for Csv<'_> {
    type Batch = Batch;
    type Evidence = Survey;
    type Plan = Vec<Reading>;

    fn batches(&self) -> Result<impl Iterator<Item = Result<Batch, Refusal>> + Send, Refusal> {
        let mut text = Text::open(self.request, self.encoding)?;
        let Cursor { offset, mut line } = self.dialect.first_row;
        while text.pending.len() < offset {
            text.grow(1)?;
        }
        text.pending.drain(..offset);
        let mut first_row = 0;
        Ok(std::iter::from_fn(move || {
            let mut batch = Batch { first_row, ..Batch::default() };
            let chunk = text.chunk(line, |text, is_complete| {
                let records =
                    Records { text, is_complete, syntax: self.dialect.syntax, cursor: Cursor { offset: 0, line } };
                let end = self.split(records, &mut batch)?;
                line = end.line;
                Ok(end.offset)
            });
            Some(chunk.transpose()?.map(|chunk| {
                batch.text = chunk;
                if text.is_complete && self.request.options.header.is_none() {
                    self.drop_totals(&mut batch);
                }
                first_row += batch.lines.len() as u64;
                batch
            }))
        }))
    }

    fn examine(&self, batch: &Batch, feed: Option<(&Vec<Reading>, Feed)>) -> Result<Survey, Refusal> {
        let (width, null) = (self.dialect.width, self.request.options.null.as_deref());
        let column = |column: usize| batch.spans.iter().skip(column).step_by(width);
        if let Some((readings, feed)) = feed {
            let field = |span: &Span| (span.content(&batch.text, self.dialect.syntax.quoting), span.is_quoted);
            let cells =
                readings.iter().enumerate().map(|(index, reading)| reading.cells(column(index).map(field), null));
            feed(batch.first_row, &cells.collect::<Vec<_>>());
        }
        let mut columns = vec![Evidence::default(); width];
        for (index, evidence) in columns.iter_mut().enumerate() {
            for (span, &line) in column(index).zip(&batch.lines) {
                evidence.add(span.raw(&batch.text), span.is_quoted, line, null);
            }
        }
        Ok(Survey { columns, rows: batch.lines.len(), totals_line: batch.totals_line })
    }

    fn join(&self, survey: &mut Survey, more: Survey) -> Result<(), Refusal> {
        survey.columns.resize_with(more.columns.len(), Evidence::default);
        survey.columns.iter_mut().zip(more.columns).for_each(|(column, more)| column.join(more));
        survey.rows += more.rows;
        survey.totals_line = survey.totals_line.or(more.totals_line);
        Ok(())
    }

    fn plan(&self, survey: &Survey, detected: &mut Detected) -> Result<(Vec<Reading>, Vec<Field>), Refusal> {
        if survey.rows == 0 && self.dialect.width == 1 && self.request.options.header.is_none() {
            let fault = "the file is one line of text, not Parquet, CSV or JSON Lines";
            return Err(Refusal::unreadable(
                "unreadable_file",
                format!("{fault}; for an empty table, say `header=true`"),
            ));
        }
        if let Some(line) = survey.totals_line {
            detected.note(format!("line {line} was skipped, as a row of totals; `header=true` keeps it"));
        }
        let conventions = Conventions::new(&survey.columns, self.request.options, self.dialect.syntax.delimiter);
        let (none, mut readings, mut fields) = (Evidence::default(), Vec::new(), Vec::new());
        for (index, name) in self.names.iter().enumerate() {
            let evidence = survey.columns.get(index).unwrap_or(&none);
            let reading = conventions.reading(name, evidence, self.request.is_text(name), detected)?;
            fields.push(Field { name: name.clone(), data_type: reading.data_type.clone() });
            readings.push(reading);
        }
        Ok((readings, fields))
    }
}
