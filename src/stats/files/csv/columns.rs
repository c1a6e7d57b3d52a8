//! The type of each CSV column, and its spellings of null, from all its values.

use arrow_array::Int64Array;

use crate::refusal::{Position, Refusal};
use crate::stats::DataType;
use crate::stats::cells::{Cells, Integral};
use crate::stats::files::spelling::{Moment, Number, truth};
use crate::stats::files::{DateOrder, DecimalMark, Detected, TextOptions};

/// Among numbers and dates all of these are null. In text, the first [`ALWAYS_NULL`] are, unless quoted; the rest is
/// null only if the file uses it so among its numbers or dates.
const NULL_WORDS: [&str; 26] = [
    "\\N", "NULL", "null", "N/A", "n/a", "#N/A", "<NA>", "(null)", "NaN", "NA", "Null", "na", "nan", "NAN", "NaT",
    "None", "none", "nil", "-", "--", "?", ".", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!",
];
const ALWAYS_NULL: usize = 9;
/// The place of `NA`, which R writes for null, but which among short codes is Namibia or North America.
const NA: usize = 9;

/// The ways to read a value, as bits.
const POINT: u8 = 1;
const COMMA: u8 = 2;
const DMY: u8 = 4;
const MDY: u8 = 8;
const TRUTH: u8 = 16;

/// A set of null words, bare in the low half and quoted in the high one: R quotes its text, but not its `NA`.
#[derive(Clone, Copy, Default, PartialEq)]
struct NullWords(u64);

impl NullWords {
    const ALL: Self = Self(u64::MAX);

    /// The set that holds just this field's word, or nothing. A `stated` word replaces all usual ones.
    fn of(text: &str, is_quoted: bool, stated: Option<&str>) -> Self {
        let index = match stated {
            Some(stated) => (text == stated).then_some(0),
            None if text.len() > 7 || text.ends_with(|c: char| c.is_ascii_digit()) => None,
            None => NULL_WORDS.iter().position(|word| *word == text),
        };
        Self(index.map_or(0, |index| 1 << (index + if is_quoted { 32 } else { 0 })))
    }

    fn has(self, index: usize) -> bool {
        (self.0 | self.0 >> 32) & 1 << index != 0
    }
}

pub fn is_null_word(text: &str) -> bool {
    NULL_WORDS.contains(&text)
}

/// Whether the text can be read as a number, a date or a truth value.
pub fn is_typed(text: &str) -> bool {
    Evidence::default().weigh(text, 0) != 0
}

/// What the values of one column have in common.
#[derive(Clone, Default)]
pub struct Evidence {
    ruled_out: u8,
    typed: u64,
    untyped: u64,
    null_words: NullWords,
    /// The decimal marks under which some value has a fraction.
    fractions: u8,
    has_long: bool,
    has_huge: bool,
    has_time: bool,
    /// A value that is not a short code in capitals.
    has_prose: bool,
    first_untyped: Option<Example>,
    /// With two readings that differ, like `1,234` or `01/02/2024`.
    first_ambiguous: Option<Example>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Example {
    line: u64,
    text: String,
}

impl Evidence {
    pub fn add(&mut self, text: &str, is_quoted: bool, line: u64, stated_null: Option<&str>) {
        let text = text.trim();
        let word = NullWords::of(text, is_quoted, stated_null);
        self.null_words.0 |= word.0;
        if text.is_empty() || word.0 != 0 {
            return;
        }
        let readings = self.weigh(text, line);
        self.ruled_out |= !readings;
        self.has_prose |= text.len() > 5 || !text.bytes().all(|byte| byte.is_ascii_uppercase());
        if readings == 0 {
            self.untyped += 1;
            self.first_untyped.get_or_insert_with(|| Example { line, text: format!("{text:.40}") });
        } else {
            self.typed += 1;
        }
    }

    /// Returns the ways in which the text can be read.
    fn weigh(&mut self, text: &str, line: u64) -> u8 {
        const LONGEST: usize = 400;
        if text.len() > LONGEST {
            return 0;
        }
        let point = Number::parse(text, DecimalMark::Point);
        let comma = if text.contains(['.', ',']) { Number::parse(text, DecimalMark::Comma) } else { point };
        let (readings, is_ambiguous) = if point.is_some() || comma.is_some() {
            self.has_long |= [point, comma]
                .iter()
                .flatten()
                .filter_map(|number| number.as_integer())
                .any(|integer| i32::try_from(integer).is_err());
            self.has_huge |= matches!(point.or(comma), Some(Number::Huge(_)));
            self.fractions |= bits(
                [(POINT, point), (COMMA, comma)]
                    .map(|(bit, number)| (bit, matches!(number, Some(Number::Fraction(_))))),
            );
            (bits([(POINT, point.is_some()), (COMMA, comma.is_some())]), point.zip(comma).is_some_and(|(a, b)| a != b))
        } else if truth(text).is_some() {
            (TRUTH, false)
        } else {
            let iso = Moment::parse_iso(text);
            let [dmy, mdy] = [DateOrder::Dmy, DateOrder::Mdy].map(|order| iso.or_else(|| Moment::parse(text, order)));
            self.has_time |= dmy.or(mdy).is_some_and(|moment| moment.time.is_some());
            (bits([(DMY, dmy.is_some()), (MDY, mdy.is_some())]), dmy.zip(mdy).is_some_and(|(a, b)| a != b))
        };
        if is_ambiguous {
            self.first_ambiguous.get_or_insert_with(|| Example { line, text: text.to_owned() });
        }
        readings
    }

    pub fn join(&mut self, other: Self) {
        self.ruled_out |= other.ruled_out;
        self.fractions |= other.fractions;
        self.typed += other.typed;
        self.untyped += other.untyped;
        self.null_words.0 |= other.null_words.0;
        self.has_long |= other.has_long;
        self.has_huge |= other.has_huge;
        self.has_time |= other.has_time;
        self.has_prose |= other.has_prose;
        self.first_untyped = [self.first_untyped.take(), other.first_untyped].into_iter().flatten().min();
        self.first_ambiguous = [self.first_ambiguous.take(), other.first_ambiguous].into_iter().flatten().min();
    }

    fn readings(&self) -> u8 {
        if self.typed == 0 { 0 } else { !self.ruled_out }
    }
}

fn bits(flags: [(u8, bool); 2]) -> u8 {
    flags.iter().filter(|(_, is_set)| *is_set).map(|(bit, _)| bit).sum()
}

/// How to read one column.
#[derive(Clone, PartialEq)]
pub struct Reading {
    pub data_type: DataType,
    mark: DecimalMark,
    order: DateOrder,
    nulls: NullWords,
}

impl Reading {
    /// Each field comes with whether it was quoted.
    pub fn cells<T: AsRef<str>>(&self, fields: impl Iterator<Item = (T, bool)>, stated_null: Option<&str>) -> Cells {
        let values = fields.map(|(text, is_quoted)| {
            let word = NullWords::of(text.as_ref().trim(), is_quoted, stated_null);
            Some(text).filter(|text| !text.as_ref().is_empty() && word.0 & self.nulls.0 == 0)
        });
        let number = |text: T| Number::parse(text.as_ref().trim(), self.mark);
        let moment = |text: T| Moment::parse(text.as_ref().trim(), self.order);
        let (integral, integers): (_, Int64Array) = match self.data_type {
            DataType::Int | DataType::Long => (Integral::Int, values.map(|text| number(text?)?.as_integer()).collect()),
            DataType::Date => (Integral::Date, values.map(|text| Some(i64::from(moment(text?)?.days))).collect()),
            DataType::Timestamp => (Integral::Timestamp, values.map(|text| Some(moment(text?)?.micros())).collect()),
            DataType::Boolean => {
                (Integral::Bool, values.map(|text| truth(text?.as_ref().trim()).map(i64::from)).collect())
            }
            DataType::Double => return Cells::Floats(values.map(|text| Some(number(text?)?.as_float())).collect()),
            _ => return Cells::Texts(values.collect()),
        };
        Cells::Integers(integral, integers)
    }
}

/// The habits that a file shows in the columns that can be read in one way only. They settle the other columns.
pub struct Conventions<'a> {
    options: &'a TextOptions,
    delimiter: u8,
    shown: u8,
    null_words: NullWords,
}

impl<'a> Conventions<'a> {
    pub fn new(columns: &[Evidence], options: &'a TextOptions, delimiter: u8) -> Self {
        let typed = columns.iter().filter(|column| column.readings() != 0);
        let shown = typed.clone().map(Evidence::readings).filter(|readings| readings.is_power_of_two());
        let null_words = NullWords(typed.fold(0, |words, column| words | column.null_words.0));
        Self { options, delimiter, shown: shown.fold(0, |all, reading| all | reading), null_words }
    }

    pub fn reading(
        &self,
        name: &str,
        column: &Evidence,
        is_text: bool,
        detected: &mut Detected,
    ) -> Result<Reading, Refusal> {
        let mut reading = Reading {
            data_type: DataType::String,
            mark: DecimalMark::Point,
            order: DateOrder::Dmy,
            nulls: NullWords::ALL,
        };
        let readings = if is_text { 0 } else { column.readings() & !self.excluded() };
        if readings & (POINT | COMMA) != 0 {
            let mark = self.choose(readings, name, column)?;
            reading.mark = if mark == COMMA { DecimalMark::Comma } else { DecimalMark::Point };
            if column.readings() != POINT | COMMA || column.first_ambiguous.is_some() {
                detected.decimal.get_or_insert(reading.mark);
            }
            reading.data_type = match column {
                _ if column.fractions & mark != 0 => DataType::Double,
                // Such integers are identifiers, which doubles would run together.
                Evidence { has_huge: true, .. } => DataType::String,
                Evidence { has_long: true, .. } => DataType::Long,
                _ => DataType::Int,
            };
        } else if readings & (DMY | MDY) != 0 {
            reading.order = if self.choose(readings, name, column)? == MDY { DateOrder::Mdy } else { DateOrder::Dmy };
            if column.readings() != DMY | MDY || column.first_ambiguous.is_some() {
                detected.date_order.get_or_insert(reading.order);
            }
            reading.data_type = if column.has_time { DataType::Timestamp } else { DataType::Date };
        } else if readings == TRUTH {
            reading.data_type = DataType::Boolean;
        } else {
            reading.nulls = self.nulls_in_text(name, column, detected);
            if !is_text && column.typed > 0 && column.typed >= column.untyped {
                let cause =
                    column.first_untyped.as_ref().map(|stray| format!("line {} holds `{}`", stray.line, stray.text));
                let cause = cause.unwrap_or("its numbers or dates are not all written in one expected way".into());
                detected.note(format!("`{name}` is read as text, because {cause}"));
            }
        }
        Ok(reading)
    }

    /// The readings that the sender has ruled out.
    fn excluded(&self) -> u8 {
        let mark = self.options.decimal.map_or(0, |mark| if mark == DecimalMark::Point { COMMA } else { POINT });
        mark | self.options.date_order.map_or(0, |order| if order == DateOrder::Dmy { MDY } else { DMY })
    }

    /// One of a column's possible `readings`, which are the two decimal marks or the two orders of a date, or just one.
    fn choose(&self, readings: u8, name: &str, column: &Evidence) -> Result<u8, Refusal> {
        let Some(Example { line, text }) = column.first_ambiguous.as_ref().filter(|_| !readings.is_power_of_two())
        else {
            return Ok(1 << readings.trailing_zeros());
        };
        let choice = match (readings, self.delimiter, text.contains(',')) {
            _ if (self.shown & readings).is_power_of_two() => return Ok(self.shown & readings),
            (dates, ..) if dates == DMY | MDY => {
                "have its day or its month first; say `date_order=dmy` or `date_order=mdy`"
            }
            // Semicolons are chosen because the comma is taken, and commas because it is not.
            (_, b';', true) => return Ok(COMMA),
            (_, b',', _) => return Ok(POINT),
            (_, b';', false) | (_, _, true) => {
                "be a fraction or over a thousand; say `decimal=point` or `decimal=comma`"
            }
            (_, _, false) => return Ok(POINT),
        };
        let refusal = Refusal::wrong("ambiguous_file", format!("`{text}` in the column `{name}` may {choice}"));
        Err(refusal.at(Position { line: *line, column: 1 }))
    }

    fn nulls_in_text(&self, name: &str, column: &Evidence, detected: &mut Detected) -> NullWords {
        if self.options.null.is_some() {
            return NullWords::ALL;
        }
        let is_among_codes = !column.has_prose && column.untyped > 0;
        let usual = ((1 << ALWAYS_NULL) - 1) | u64::from(!is_among_codes) << NA;
        let nulls = NullWords((usual | self.null_words.0) & column.null_words.0);

        for (index, word) in NULL_WORDS.iter().enumerate() {
            if nulls.has(index) && index >= ALWAYS_NULL {
                detected.note(format!("`{word}` in `{name}` is read as null; `null=` keeps it as text"));
            } else if column.null_words.has(index) && !nulls.has(index) {
                detected.note(format!("`{word}` in `{name}` is read as text; `null={word}` makes it null"));
            }
        }
        nulls
    }
}
