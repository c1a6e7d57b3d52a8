//! Finds, in the head of a CSV file, its delimiter, its header and where its rows begin.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::records::{self, Quoting, Records};
use crate::formats::column_types::{is_typed, null_word};
use crate::formats::parse_value::Number;
use crate::formats::text::{BATCH_BYTES, Text};
use crate::formats::{DecimalMark, TextOptions, check_width};
use crate::types::limits::Limits;
use crate::types::refusal::{Position, Refusal};

/// Where two fit equally well, the earlier wins: a comma is the likeliest to occur inside a field. Hive writes `\x01`.
const DELIMITERS: [u8; 5] = [b'\t', b';', b'|', 1, b','];
const HEAD_RECORDS: usize = 200;

#[derive(Clone)]
pub struct Dialect {
    pub delimiter: u8,
    pub quoting: Quoting,
    pub header: Option<Vec<String>>,
    pub width: usize,
    /// The line of the header, or of the first row if there is none.
    pub first_line: u64,
    /// The line of a row of units under the header.
    pub units_line: Option<u64>,
    /// The text of the file's first line.
    top: String,
}

struct Record {
    line: u64,
    cells: Vec<String>,
}

/// The first records, split by one delimiter.
struct Head {
    delimiter: u8,
    records: Vec<Record>,
    /// What ended the records early.
    fault: Option<Refusal>,
    /// The most usual number of fields, and how many records have it.
    width: usize,
    agreeing: usize,
}

impl Dialect {
    /// `start` is the first part of the `text`.
    pub fn sniff(
        text: &Text,
        start: &str,
        options: &TextOptions,
        quoting: Quoting,
        limits: Limits,
    ) -> Result<Self, Refusal> {
        // Excel's way of naming the delimiter.
        let hinted = match start.trim_start_matches('"').as_bytes() {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter @ ..0x80, b'\r' | b'\n' | b'"', ..] => {
                Some(*delimiter)
            }
            _ => None,
        };
        let first_line = 1 + options.skip_rows.unwrap_or(0).max(hinted.is_some().into()) as u64;
        let head = |delimiter| Ok(Head::read(Records::new(text, delimiter, quoting, first_line)?, delimiter, limits));
        let head = match options.delimiter.as_deref().map(delimiter).transpose()?.or(hinted) {
            Some(delimiter) => head(delimiter)?,
            None => best_head(start, head)?,
        };
        Ok(Self { top: top_line(start).to_owned(), ..head.dialect(options, quoting)? })
    }

    /// Whether the text that begins with `start` has this header on its first line.
    pub fn has_header_of(&self, start: &str) -> bool {
        let is_plain = self.header.is_some() && self.first_line == 1 && self.units_line.is_none();
        is_plain && self.width > 1 && top_line(start) == self.top
    }
}

fn top_line(text: &str) -> &str {
    text.split(['\r', '\n']).next().unwrap_or_default()
}

fn delimiter(name: &str) -> Result<u8, Refusal> {
    match name.to_ascii_lowercase().as_bytes() {
        b"comma" => Ok(b','),
        b"semicolon" => Ok(b';'),
        b"tab" | b"\\t" => Ok(b'\t'),
        b"pipe" => Ok(b'|'),
        b"space" => Ok(b' '),
        [byte] if !b"\"\r\n".contains(byte) => Ok(name.as_bytes()[0]),
        _ => {
            let choices = "one ASCII character, or `comma`, `semicolon`, `tab`, `pipe` or `space`";
            Err(Refusal::wrong("invalid_option", format!("`delimiter` is {choices}, not {name:?}")))
        }
    }
}

/// The head under the delimiter that gives the most records of one width, and then the most numbers and dates.
fn best_head(start: &str, head: impl Fn(u8) -> Result<Head, Refusal>) -> Result<Head, Refusal> {
    let candidates =
        DELIMITERS.into_iter().filter(|&delimiter| delimiter == b',' || start.contains(char::from(delimiter)));
    let heads: Vec<Head> = candidates.map(&head).collect::<Result<_, _>>()?;
    let is_one_column = heads.iter().any(Head::splits_decimal_commas);
    let split = heads.into_iter().filter(|head| head.width > 1 && !head.splits_decimal_commas());
    let best = split.min_by_key(|head| Reverse((head.agreeing, head.typed_cells())));
    best.map_or_else(|| head(if is_one_column { b';' } else { b',' }), Ok)
}

fn is_null_word(text: &str) -> bool {
    null_word(text) != 0
}

/// As in `kg`, `m/s2`, `°C`, `USD` or `[anything]`.
fn is_unit(text: &str) -> bool {
    const UNITS: &str = "mm cm m km in ft mi mg g kg t lb lbs oz ml l gal ns us ms s sec seconds min minutes h hr hours \
        d days months yr years b kb mb gb tb bytes hz khz mhz v mv kv a ma w kw mw kwh mwh j kj kcal n nm pa hpa kpa \
        mpa bar psi c f k deg degc degf degrees rad rpm mph ppm ppb db mol pcs units count percent pct usd eur gbp \
        chf jpy cny inr cad aud dollars euros";
    let is_known = |part: &str| UNITS.split_whitespace().any(|unit| unit.eq_ignore_ascii_case(part));
    let mut parts = text.split(['/', '*', ' ', '^']).map(|part| part.trim_end_matches(['2', '3']));
    let has_sign = text.contains(['%', '°', '$', '€', '£', '¥', 'µ', '²', '³']);
    let is_bracketed = text.starts_with(['[', '(']) && text.ends_with([']', ')']);
    let has_figure = text.trim_end_matches(['2', '3']).contains(|c: char| c.is_ascii_digit());
    is_bracketed || !has_figure && (has_sign || parts.all(is_known))
}

impl Record {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn is_title(&self) -> bool {
        self.cells[1..].iter().all(String::is_empty)
    }

    fn is_comment(&self) -> bool {
        self.cells[0].starts_with('#')
    }

    fn is_all_words(&self) -> bool {
        !self.cells.iter().any(|cell| is_typed(cell))
    }
}

impl Head {
    fn read(mut reader: Records, delimiter: u8, limits: Limits) -> Self {
        let (mut records, mut record, mut fault, mut bytes) = (Vec::new(), records::Record::default(), None, 0);
        while records.len() < HEAD_RECORDS && (bytes < BATCH_BYTES || records.len() < 4) {
            match reader
                .read(&mut record)
                .and_then(|found| check_width(record.fields().len().max(1), limits).map(|()| found))
            {
                Ok(true) => records
                    .push(Record { line: record.line, cells: record.fields().map(|it| it.0.to_owned()).collect() }),
                other => {
                    fault = other.err();
                    break;
                }
            }
            bytes += record.size();
        }
        let mut widths = BTreeMap::<usize, usize>::new();
        for record in records.iter().filter(|record| record.filled() > 0 && !(record.is_comment() && record.is_title()))
        {
            *widths.entry(record.cells.len()).or_default() += 1;
        }
        let (width, agreeing) = widths.into_iter().max_by_key(|&(_, records)| records).unwrap_or((1, 0));
        Self { delimiter, records, fault, width, agreeing }
    }

    fn typed_cells(&self) -> usize {
        self.records.iter().flat_map(|record| &record.cells).filter(|cell| is_typed(cell)).count()
    }

    /// A name, and under it numbers like `12,5`: one column, whose commas are no delimiters.
    fn splits_decimal_commas(&self) -> bool {
        let is_number = |record: &Record| {
            record.filled() == 0 || Number::parse(&record.cells.join(","), DecimalMark::Comma).is_some()
        };
        let is_split = self.delimiter == b',' && self.records.iter().any(|record| record.cells.len() == 2);
        is_split && self.records[0].cells.len() == 1 && self.records[1..].iter().all(is_number)
    }

    fn dialect(self, options: &TextOptions, quoting: Quoting) -> Result<Dialect, Refusal> {
        let Some(first) = self.records.iter().position(|record| record.filled() > 0) else {
            return Err(self.fault.unwrap_or_else(|| Refusal::unreadable("unreadable_file", "the file has no rows")));
        };
        let top =
            if options.skip_rows.is_some() || options.header == Some(false) { first } else { self.below_titles(first) };
        let record = &self.records[top];
        let has_header = options.header.unwrap_or_else(|| self.is_header(top));
        let units =
            (has_header && options.header.is_none() && self.may_be_units(top + 1)).then(|| &self.records[top + 1]);
        if let Some(row) = units.filter(|row| !row.cells.iter().any(|cell| is_unit(cell))) {
            let message =
                "the row under the header may be one of units; delete it, or say `header=true` to read it as data";
            return Err(Refusal::wrong("ambiguous_file", message).at(Position { line: row.line, column: 1 }));
        }

        // A delimiter at the end of every line makes no column.
        let is_unused = |column: usize| {
            self.records[top..].iter().all(|record| record.cells.get(column).is_none_or(String::is_empty))
        };
        let droppable = if has_header { record.cells.len() } else { 1 };
        let width = record.cells.len()
            - (1..record.cells.len()).rev().take(droppable).take_while(|&column| is_unused(column)).count();
        Ok(Dialect {
            delimiter: self.delimiter,
            quoting,
            header: has_header.then(|| record.cells[..width].to_vec()),
            width,
            first_line: record.line,
            units_line: units.map(|row| row.line),
            top: String::new(),
        })
    }

    /// The header's place, past titles, comments, a block of export details and a row of group names. Such lines are
    /// skipped only if a header follows, or if they are comments: otherwise they may be rows.
    fn below_titles(&self, first: usize) -> usize {
        let records = &self.records;
        let is_remark = |record: &Record| {
            record.filled() == 0
                || record.is_comment()
                    && (record.cells.len() != self.width || record.cells[0].starts_with("# ") && record.is_title())
        };
        let plain = (first..records.len()).find(|&at| !is_remark(&records[at])).unwrap_or(first);

        let sparse = records[plain..].iter().take_while(|record| record.filled() < self.width.clamp(2, 3)).count();
        let below_gap = (plain..plain + sparse).rfind(|&at| records[at].filled() == 0).map_or(plain, |gap| gap + 1);
        let is_above = |at: usize| {
            let (record, is_wide) = (&records[at], self.width > 1);
            let has_gaps = record.filled() < record.cells.len() || record.is_comment();
            let is_next_full =
                records.get(at + 1).is_some_and(|next| next.filled() == self.width && next.is_all_words());
            is_remark(record)
                || is_wide && record.is_title()
                || has_gaps && is_next_full && self.names_typed_column(at + 1)
        };
        let header = (below_gap..records.len()).find(|&at| !is_above(at));
        let is_sure = |&at: &usize| self.names_typed_column(at) || self.width > 1 && self.is_header(at);
        header.filter(is_sure).unwrap_or(plain)
    }

    fn is_header(&self, at: usize) -> bool {
        self.records[at].is_all_words() || self.names_typed_column(at) || self.names_years(at)
    }

    /// Whether the record has a word above a column of numbers or dates.
    fn names_typed_column(&self, at: usize) -> bool {
        let is_word = |cell: &str| !cell.is_empty() && !cell.starts_with('0') && !is_null_word(cell) && !is_typed(cell);
        self.records[at].cells.iter().enumerate().any(|(column, cell)| is_word(cell) && self.is_typed_below(at, column))
    }

    /// As in `country,2022,2023`.
    fn names_years(&self, at: usize) -> bool {
        let years = |record: &Record| -> Option<Vec<u16>> {
            let typed = record.cells.iter().filter(|cell| is_typed(cell));
            typed.map(|cell| cell.parse().ok().filter(|year| (1800..2200).contains(year))).collect()
        };
        let is_rising =
            years(&self.records[at]).is_some_and(|years| years.len() > 1 && years.is_sorted_by(|a, b| a < b));
        is_rising && self.records.get(at + 1).is_none_or(|next| next.filled() == 0 || years(next).is_none())
    }

    /// Short words above numbers, and nothing above text.
    fn may_be_units(&self, at: usize) -> bool {
        self.records.get(at).is_some_and(|record| {
            let fits = |(column, cell): (usize, &String)| {
                let is_word = is_unit(cell) || cell.len() <= 12 && !cell.contains(|c: char| c.is_ascii_digit());
                cell.is_empty() || cell == "-" || is_word && !is_typed(cell) && self.is_typed_below(at, column)
            };
            let is_stray = |cell: &String| cell != "-" && is_null_word(cell);
            let is_surrounded =
                self.width > 1 && self.records[at + 1..].iter().filter(|it| it.filled() > 0).count() > 1;
            is_surrounded
                && record.cells.iter().any(|cell| !cell.is_empty() && cell != "-")
                && !record.cells.iter().any(is_stray)
                && record.cells.iter().enumerate().all(fits)
        })
    }

    fn is_typed_below(&self, at: usize, column: usize) -> bool {
        let cells = self.records[at + 1..].iter().filter_map(|record| record.cells.get(column));
        let mut values = cells.filter(|cell| !cell.is_empty() && !is_null_word(cell)).peekable();
        values.peek().is_some() && values.all(|cell| is_typed(cell))
    }
}
