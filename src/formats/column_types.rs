//! The type of a column of text, and its spellings of null, from all its values.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, NullArray, StringArray,
    TimestampMicrosecondArray,
};

use super::parse_value::{DateTime, Number, boolean};
use super::{DateOrder, DecimalMark, Detected, TextOptions};
use crate::types::DataType;
use crate::types::refusal::{Position, Refusal};

/// In a CSV file, these are null among numbers and dates. In text, the first [`ALWAYS_NULL`] are null unless quoted,
/// and the others only if the file uses them as null among its numbers or dates.
pub const NULL_WORDS: [&str; 26] = [
    "\\N", "NULL", "null", "N/A", "n/a", "#N/A", "<NA>", "(null)", "NaN", "NA", "Null", "na", "nan", "NAN", "NaT",
    "None", "none", "nil", "-", "--", "?", ".", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!",
];
pub const ALWAYS_NULL: usize = 9;
/// The bit of `NA`, which R writes for null, but which among short codes is Namibia or North America.
const NA: u32 = 1 << 9;

/// The ways to read a value, as bits.
const POINT: u8 = 1;
const COMMA: u8 = 2;
const DMY: u8 = 4;
const MDY: u8 = 8;
const BOOLEAN: u8 = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Csv {
        delimiter: u8,
    },
    /// JSON has its own numbers, booleans and null, so only dates are looked for in its strings.
    Json,
}

/// The bit of `text` among the [`NULL_WORDS`], or 0.
pub fn null_word(text: &str) -> u32 {
    if text.len() > 7 || text.ends_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    NULL_WORDS.iter().position(|word| *word == text).map_or(0, |index| 1 << index)
}

/// Whether the text can be read as a number, a date or a boolean.
pub fn is_typed(text: &str) -> bool {
    Evidence::default().weigh(text, 0) != 0
}

/// What the values of one column have in common.
#[derive(Clone, Default)]
pub struct Evidence {
    ruled_out: u8,
    typed: u64,
    untyped: u64,
    null_words: u32,
    /// The decimal marks under which some value has a fraction.
    fractions: u8,
    has_long: bool,
    has_huge: bool,
    has_time: bool,
    /// Some value is not a short code in capitals.
    has_prose: bool,
    /// With its line.
    first_untyped: Option<(u64, String)>,
    /// The first value with two different readings, like `1,234` or `01/02/2024`, and its line.
    first_ambiguous: Option<(u64, String)>,
}

impl Evidence {
    pub fn of(texts: &StringArray, lines: &[u64], syntax: Syntax, knows_null_words: bool) -> Self {
        /// Once so many more values are words than not, the column is plainly text, and parsing more is a waste.
        const PLAINLY_TEXT: u64 = 16;
        let allowed = if syntax == Syntax::Json { DMY | MDY } else { u8::MAX };
        let mut column = Self::default();
        for (text, &line) in texts.iter().zip(lines).filter_map(|(text, line)| Some((text?, line))) {
            let word = if knows_null_words { null_word(text) } else { 0 };
            column.null_words |= word;
            if word != 0 {
                continue;
            }
            let is_text = column.untyped > column.typed + PLAINLY_TEXT;
            let readings = if is_text { 0 } else { column.weigh(text, line) & allowed };
            column.ruled_out |= !readings;
            column.has_prose |= text.len() > 5 || !text.bytes().all(|byte| byte.is_ascii_uppercase());
            if readings == 0 {
                column.untyped += 1;
                column.first_untyped.get_or_insert_with(|| (line, format!("{text:.40}")));
            } else {
                column.typed += 1;
            }
        }
        column
    }

    /// Returns the ways in which the text can be read.
    fn weigh(&mut self, text: &str, line: u64) -> u8 {
        const MAX_BYTES: usize = 400;
        if text.len() > MAX_BYTES {
            return 0;
        }
        let bit = |bit: u8, is_set: bool| if is_set { bit } else { 0 };
        let point = Number::parse(text, DecimalMark::Point);
        let comma = if text.contains(['.', ',']) { Number::parse(text, DecimalMark::Comma) } else { point };
        let (readings, is_ambiguous) = if point.is_some() || comma.is_some() {
            for (mark, number) in [(POINT, point), (COMMA, comma)] {
                self.has_long |= matches!(number, Some(Number::Integer(integer)) if i32::try_from(integer).is_err());
                self.has_huge |= matches!(number, Some(Number::Huge(_)));
                self.fractions |= bit(mark, matches!(number, Some(Number::Fraction(_))));
            }
            (bit(POINT, point.is_some()) | bit(COMMA, comma.is_some()), point.zip(comma).is_some_and(|(a, b)| a != b))
        } else if boolean(text).is_some() {
            (BOOLEAN, false)
        } else {
            let iso = DateTime::parse_iso(text);
            let [dmy, mdy] = [DateOrder::Dmy, DateOrder::Mdy].map(|order| iso.or_else(|| DateTime::parse(text, order)));
            self.has_time |= dmy.or(mdy).is_some_and(|date| date.time.is_some());
            (bit(DMY, dmy.is_some()) | bit(MDY, mdy.is_some()), dmy.zip(mdy).is_some_and(|(a, b)| a != b))
        };
        if is_ambiguous {
            self.first_ambiguous.get_or_insert_with(|| (line, text.to_owned()));
        }
        readings
    }

    /// The order in which batches are joined makes no difference.
    pub fn join(&mut self, other: Self) {
        self.ruled_out |= other.ruled_out;
        self.fractions |= other.fractions;
        self.typed += other.typed;
        self.untyped += other.untyped;
        self.null_words |= other.null_words;
        self.has_long |= other.has_long;
        self.has_huge |= other.has_huge;
        self.has_time |= other.has_time;
        self.has_prose |= other.has_prose;
        self.first_untyped = [self.first_untyped.take(), other.first_untyped].into_iter().flatten().min();
        self.first_ambiguous = [self.first_ambiguous.take(), other.first_ambiguous].into_iter().flatten().min();
    }

    /// Whether just one value keeps the column from being numbers or dates.
    pub fn has_one_stray(&self) -> bool {
        self.untyped == 1 && self.typed > 0
    }

    fn readings(&self) -> u8 {
        if self.typed == 0 { 0 } else { !self.ruled_out }
    }
}

/// Turns one column's text into values of its type.
pub struct Parser {
    pub data_type: DataType,
    mark: DecimalMark,
    order: DateOrder,
    /// The words that are null in a column of text. In any other, all that does not parse is null.
    null_words: u32,
}

impl Parser {
    pub fn parse(&self, texts: &StringArray) -> ArrayRef {
        let numbers = || texts.iter().map(|text| Number::parse(text?, self.mark));
        let dates = || texts.iter().map(|text| DateTime::parse(text?, self.order));
        match self.data_type {
            DataType::Int | DataType::Long => Arc::new(Int64Array::from_iter(numbers().map(|it| it?.as_integer()))),
            DataType::Double => Arc::new(Float64Array::from_iter(numbers().map(|it| Some(it?.as_float())))),
            DataType::Date => Arc::new(Date32Array::from_iter(dates().map(|it| Some(it?.days)))),
            DataType::Timestamp => Arc::new(TimestampMicrosecondArray::from_iter(dates().map(|it| Some(it?.micros())))),
            DataType::Boolean => Arc::new(BooleanArray::from_iter(texts.iter().map(|text| boolean(text?)))),
            DataType::Unknown => Arc::new(NullArray::new(texts.len())),
            _ if self.null_words == 0 => Arc::new(texts.clone()),
            _ => {
                let is_value = |text: &&str| null_word(text) & self.null_words == 0;
                Arc::new(StringArray::from_iter(texts.iter().map(|text| text.filter(is_value))))
            }
        }
    }
}

/// What the file's unambiguous columns show of how it writes numbers, dates and null. That settles the other columns.
pub struct Conventions<'a> {
    options: &'a TextOptions,
    syntax: Syntax,
    shown: u8,
    null_words: u32,
}

impl<'a> Conventions<'a> {
    pub fn new(columns: &[Evidence], options: &'a TextOptions, syntax: Syntax) -> Self {
        let typed = columns.iter().filter(|column| column.readings() != 0);
        let shown = typed.clone().map(Evidence::readings).filter(|readings| readings.is_power_of_two());
        let null_words = typed.fold(0, |words, column| words | column.null_words);
        Self { options, syntax, shown: shown.fold(0, |all, reading| all | reading), null_words }
    }

    pub fn parser(
        &self,
        name: &str,
        column: &Evidence,
        is_text: bool,
        detected: &mut Detected,
    ) -> Result<Parser, Refusal> {
        let mut parser =
            Parser { data_type: DataType::String, mark: DecimalMark::Point, order: DateOrder::Dmy, null_words: 0 };
        let readings = if is_text { 0 } else { column.readings() & !self.excluded() };
        if readings & (POINT | COMMA) != 0 {
            let mark = self.choose(readings, name, column)?;
            parser.mark = if mark == COMMA { DecimalMark::Comma } else { DecimalMark::Point };
            if column.readings() != POINT | COMMA || column.first_ambiguous.is_some() {
                detected.decimal.get_or_insert(parser.mark);
            }
            parser.data_type = match column {
                _ if column.fractions & mark != 0 => DataType::Double,
                // Such integers are identifiers, which doubles would run together.
                Evidence { has_huge: true, .. } => DataType::String,
                Evidence { has_long: true, .. } => DataType::Long,
                _ => DataType::Int,
            };
            parser.null_words = column.null_words;
        } else if readings & (DMY | MDY) != 0 {
            parser.order = if self.choose(readings, name, column)? == MDY { DateOrder::Mdy } else { DateOrder::Dmy };
            if column.readings() != DMY | MDY || column.first_ambiguous.is_some() {
                detected.date_order.get_or_insert(parser.order);
            }
            parser.data_type = if column.has_time { DataType::Timestamp } else { DataType::Date };
        } else if readings == BOOLEAN {
            parser.data_type = DataType::Boolean;
        } else {
            parser.null_words = self.nulls_in_text(name, column, detected);
            if !is_text && column.typed + column.untyped == 0 && parser.null_words == column.null_words {
                parser.data_type = DataType::Unknown;
            } else if !is_text && column.typed > 0 && column.typed >= column.untyped {
                let cause = column.first_untyped.as_ref().map(|(line, text)| format!("line {line} holds `{text}`"));
                let cause = cause.unwrap_or("its numbers or dates are not all written in one expected way".into());
                detected.note(format!("`{name}` is read as text, because {cause}"));
            }
        }
        Ok(parser)
    }

    /// The readings that the sender has ruled out.
    fn excluded(&self) -> u8 {
        let mark = self.options.decimal.map_or(0, |mark| if mark == DecimalMark::Point { COMMA } else { POINT });
        mark | self.options.date_order.map_or(0, |order| if order == DateOrder::Dmy { MDY } else { DMY })
    }

    /// Picks one of a column's `readings`, which are one or both decimal marks, or one or both orders of a date.
    fn choose(&self, readings: u8, name: &str, column: &Evidence) -> Result<u8, Refusal> {
        let Some((line, text)) = column.first_ambiguous.as_ref().filter(|_| !readings.is_power_of_two()) else {
            return Ok(1 << readings.trailing_zeros());
        };
        let choice = match (self.syntax, text.contains(',')) {
            _ if (self.shown & readings).is_power_of_two() => return Ok(self.shown & readings),
            _ if readings == DMY | MDY => "have its day or its month first; say `date_order=dmy` or `date_order=mdy`",
            // A file has semicolons because its numbers use the comma, and commas because they do not.
            (Syntax::Csv { delimiter: b';' }, true) => return Ok(COMMA),
            (Syntax::Csv { delimiter: b',' }, _) => return Ok(POINT),
            (Syntax::Csv { delimiter: b';' }, false) | (_, true) => {
                "be a fraction or over a thousand; say `decimal=point` or `decimal=comma`"
            }
            (_, false) => return Ok(POINT),
        };
        let refusal = Refusal::wrong("ambiguous_file", format!("`{text}` in the column `{name}` may {choice}"));
        Err(refusal.at(Position { line: *line, column: 1 }))
    }

    fn nulls_in_text(&self, name: &str, column: &Evidence, detected: &mut Detected) -> u32 {
        let is_among_codes = !column.has_prose && column.untyped > 0;
        let nulls = (if is_among_codes { 0 } else { NA } | self.null_words) & column.null_words;
        for (index, word) in NULL_WORDS.iter().enumerate().filter(|(index, _)| column.null_words & 1 << index != 0) {
            detected.note(match nulls & 1 << index {
                0 => format!("`{word}` in `{name}` is read as text; `null={word}` makes it null"),
                _ => format!("`{word}` in `{name}` is read as null; `null=` keeps it as text"),
            });
        }
        nulls
    }
}
