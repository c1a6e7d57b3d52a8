//! Reads Parquet, CSV and JSON Lines, told apart by content, and hands their rows to a [`Sink`] in batches.

mod csv;
mod encoding;
mod folders;
mod json;
mod options;
mod packed;
mod parallel;
mod parquet;
mod records;
mod spelling;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

pub use self::encoding::{legacy as legacy_encoding, stated as stated_encoding};
pub use self::folders::partition_of;
pub use self::options::{DateOrder, DecimalMark, Detected, TextOptions};
pub use self::packed::Unpacked;
pub use self::parquet::read_footer;
pub use self::records::read_records;
use self::text::Text;
use super::cells::Cells;
use super::{DataType, Field};
use crate::cancel::Cancel;
use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::units::Bytes;

const LONGEST_NAME: usize = 255;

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
    limits: Limits,
    cancel: &'a Cancel,
}

/// `start` makes a sink for the file's fields and, if known, its rows. Should a text file's types turn out otherwise
/// than its first rows suggest, it is called again.
pub fn read<S: Sink>(
    path: &Path,
    options: &TextOptions,
    known: &BTreeMap<String, DataType>,
    limits: Limits,
    cancel: &Cancel,
    start: impl Fn(&[Field], Option<u64>) -> S,
) -> Result<Scanned<S>, Refusal> {
    let request = Request { path, size: path.metadata().map_err(unreadable)?.len(), options, known, limits, cancel };
    let mut bytes = Unpacked::open(&request)?;
    let (compression, head) = (bytes.compression, bytes.block(4096)?);
    if parquet::starts_like_parquet(&head) {
        if compression.is_none() {
            return parquet::read(&request, start);
        }
        // Parquet is read from its end, which a compressed stream does not allow.
        let mut plain = tempfile::NamedTempFile::new().map_err(unreadable)?;
        let size = io::copy(&mut Unpacked::open(&request)?, &mut plain).map_err(unreadable)?;
        return parquet::read(&Request { path: plain.path(), size, ..request }, start);
    }

    let read_as = |encoding: &'static Encoding| {
        let is_json = options.delimiter.is_none() && json::starts_like_json(&Text::open(&request, encoding)?.pending);
        let mut file =
            if is_json { json::read(&request, encoding, &start) } else { csv::read(&request, encoding, &start) }?;
        file.detected.encoding = Some(encoding.name().to_lowercase());
        file.detected.compression = compression.map(|compression| compression.name().to_owned());
        Ok(file)
    };
    if let Some(encoding) = encoding::stated(&head, options.encoding.as_deref())? {
        return read_as(encoding);
    }
    if let Some(kind) = other_format(&head) {
        let accepted = "send Parquet, CSV or JSON Lines, plain or compressed with gzip or zstd";
        return Err(Refusal::unreadable("unreadable_file", format!("the file is {kind}; {accepted}")));
    }
    match read_as(UTF_8) {
        Err(Refusal { code: encoding::UNKNOWN_ENCODING, .. }) => read_as(encoding::legacy(Unpacked::open(&request)?)?),
        outcome => outcome,
    }
}

/// What a file is, if it is plainly no text that we read. Any bytes would pass as CSV of one column.
pub fn other_format(head: &[u8]) -> Option<&'static str> {
    const SIGNATURES: [(&[u8], &str); 11] = [
        (b"PK\x03\x04", "a ZIP archive or an Excel workbook"),
        (b"\xd0\xcf\x11\xe0", "an Excel workbook"),
        (b"ORC", "ORC"),
        (b"Obj\x01", "Avro"),
        (b"ARROW1", "an Arrow file"),
        (b"PARE", "encrypted Parquet"),
        (b"BZh", "compressed with bzip2"),
        (b"\xfd7zXZ", "compressed with xz"),
        (b"\x04\x22\x4d\x18", "compressed with LZ4"),
        (b"\x1f\x8b", "compressed twice"),
        (b"SQLite format", "a SQLite database"),
    ];
    // Hive separates fields and items by the bytes 1 to 3.
    let controls = head.iter().filter(|&&byte| matches!(byte, 0 | 4..=8 | 14..=25 | 28..=31)).count();
    let start = head.trim_ascii_start().to_ascii_lowercase();
    let kind = if head.is_empty() {
        "empty"
    } else if controls > 1 + head.len() / 100 || head.first().is_some_and(u8::is_ascii_control) && controls > 0 {
        SIGNATURES.iter().find(|(magic, _)| head.starts_with(magic)).map_or("binary data", |(_, kind)| kind)
    } else if [&b"<!doctype"[..], b"<html", b"<?xml"].iter().any(|tag| start.starts_with(tag)) {
        "HTML or XML"
    } else if start.starts_with(b"--") && start.windows(20).any(|words| words == b"content-disposition:") {
        "a multipart form, where the file itself should be the body"
    } else if start.starts_with(b"version https://git-lfs") {
        "a Git LFS pointer"
    } else {
        return None;
    };
    Some(kind)
}

/// A few bytes can stand for any number of repeated or missing values, and each value takes time.
fn check_values(values: u64, size: u64) -> Result<(), Refusal> {
    let allowed = size.saturating_mul(1000).saturating_add(1 << 31);
    if values > allowed {
        let fault = format!("this file of {} holds over {allowed} values, the limit for its size", Bytes(size as f64));
        return Err(Refusal::too_large("file_too_complex", format!("{fault}; send a sample, with `total_rows`")));
    }
    Ok(())
}

pub fn check_width(columns: usize, limits: Limits) -> Result<(), Refusal> {
    if columns == 0 {
        return Err(Refusal::unreadable("unreadable_file", "the file has no columns"));
    }
    limits.check_columns(columns).map_err(|refusal| Refusal { code: "file_too_complex", ..refusal })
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
pub fn unreadable(error: io::Error) -> Refusal {
    error.downcast::<Refusal>().unwrap_or_else(|error| {
        Refusal::unreadable("unreadable_file", format!("the file is damaged or cut short: {error}"))
    })
}
