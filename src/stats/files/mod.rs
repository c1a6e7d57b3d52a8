//! Reads Parquet, CSV and JSON Lines, told apart by content, and hands their rows to a [`Sink`] in batches.

mod arrow;
mod footer;
mod options;
mod parallel;
mod parquet;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use self::options::{DateOrder, DecimalMark, Detected, TextOptions};
use super::cells::Cells;
use super::{DataType, Field};
use crate::cancel::Cancel;
use crate::refusal::Refusal;

const MOST_COLUMNS: usize = 10_000;
const LONGEST_NAME: usize = 255;
/// A batch ends at whichever of these it reaches first.
const BATCH_ROWS: u64 = 16_384;
const BATCH_BYTES: u64 = 8 << 20;

pub trait Sink: Sync {
    /// Takes one column of cells for each field. Batches come from several threads, in any order.
    fn add(&self, first_row: u64, batch: &[Cells]);
}

pub struct Scanned<S> {
    /// It has had every row once.
    pub sink: S,
    pub detected: Detected,
    pub size: u64,
    /// Only a columnar format has one.
    pub layout: Option<Layout>,
}

/// How a columnar file lies on disk. The lists have an entry for each column.
pub struct Layout {
    pub blocks: u64,
    pub disk_bytes: Vec<u64>,
    /// See [`super::Column::block_span`].
    pub block_spans: Vec<Option<f64>>,
}

/// What every format's reader is given.
#[derive(Clone, Copy)]
struct Request<'a> {
    path: &'a Path,
    size: u64,
    options: &'a TextOptions,
    /// The types that the table's earlier files gave its columns, by name in lower case.
    known: &'a BTreeMap<String, DataType>,
    cancel: &'a Cancel,
}

/// `start` makes a sink for the file's fields and, if known, its rows. Should a text file's types turn out otherwise
/// than its first rows suggest, it is called again.
pub fn read<S: Sink>(
    path: &Path,
    options: &TextOptions,
    known: &BTreeMap<String, DataType>,
    cancel: &Cancel,
    start: impl Fn(&[Field], Option<u64>) -> S,
) -> Result<Scanned<S>, Refusal> {
    let file = File::open(path).map_err(unreadable)?;
    let request = Request { path, size: file.metadata().map_err(unreadable)?.len(), options, known, cancel };
    let mut magic = Vec::new();
    file.take(8).read_to_end(&mut magic).map_err(unreadable)?;
    parquet::read(&request, start)
}

pub fn check_width(columns: usize) -> Result<(), Refusal> {
    match columns {
        0 => Err(Refusal::unreadable("unreadable_file", "the file has no columns")),
        1..=MOST_COLUMNS => Ok(()),
        _ => Err(Refusal::too_large("file_too_complex", format!("a table has at most {MOST_COLUMNS} columns"))),
    }
}

/// As Spark does, calls a nameless column `_c` and its position, and adds the position to a name that is taken.
fn distinct_names<'a>(names: impl Iterator<Item = &'a mut String>, detected: &mut Detected) {
    let mut taken = BTreeSet::new();
    for (position, name) in names.enumerate() {
        let given = name[..name.floor_char_boundary(LONGEST_NAME)].replace(char::is_control, " ");
        *name = if given.trim().is_empty() { format!("_c{position}") } else { given.clone() };
        while !taken.insert(name.to_lowercase()) {
            name.push_str(&position.to_string());
        }
        if *name != given && !given.trim().is_empty() {
            detected.note(format!("a second column `{given}` was renamed `{name}`"));
        }
    }
}

/// A reader below may have wrapped a refusal of its own in the error.
fn unreadable(error: io::Error) -> Refusal {
    error.downcast::<Refusal>().unwrap_or_else(|error| {
        Refusal::unreadable("unreadable_file", format!("the file is damaged or cut short: {error}"))
    })
}
