//! Reads the files of one table into a summary.

use std::collections::BTreeSet;

use super::json::{DELTA_LOG, not_a_table};
use super::{Detected, Reader, Source, TableFile, TextOptions, check_width};
use crate::stats::{FileInfo, Redaction, Summary, SummaryBuilder};
use crate::types::cancel::Cancel;
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;
use crate::types::units::{Bytes, Rows};
use crate::types::{DataType, Field};

/// What the sender says about the files.
#[derive(Clone, Debug, Default)]
pub struct Upload {
    /// The names and values of columns that the files lack.
    pub partition: Vec<(String, String)>,
    /// The files are a uniform sample of so many rows.
    pub total_rows: Option<Rows>,
    /// The size on disk of all that the files stand for.
    pub size: Option<Bytes>,
    pub redaction: Redaction,
    pub text: TextOptions,
}

pub struct DataFile {
    /// For refusals and notes. It may be empty.
    pub name: String,
    pub source: Source,
    /// What the names of its folders add to the upload's partition.
    pub partition: Vec<(String, String)>,
}

/// The summary of these files alone, and how the first was read, with the notes on all.
///
/// With the `earlier` summary that they will join, they are typed and sampled to match it.
pub fn summarise(
    files: &[DataFile],
    upload: &Upload,
    earlier: Option<&Summary>,
    limits: Limits,
    cancel: &Cancel,
) -> Result<(Summary, Detected), Refusal> {
    let mut builder = SummaryBuilder::new(earlier, &upload.redaction, files.len(), cancel);
    let stated = upload.text.text_columns.iter().map(|name| name.to_lowercase());
    let text_columns = stated.chain(earlier.into_iter().flat_map(Summary::text_columns)).collect();
    let mut reader = Reader { options: &upload.text, text_columns, last_dialect: None, limits, cancel };
    let (mut first, mut notes, mut noted) = (None, Detected::default(), BTreeSet::new());
    for file in files {
        let mut add = || {
            let TableFile { fields, rows, size, layout, detected, read } = reader.open(&file.source)?;
            check_fields(&fields, layout.is_none().then_some(&upload.text))?;
            let text = fields.iter().filter(|field| field.data_type == DataType::String);
            reader.text_columns.extend(text.map(|field| field.name.to_lowercase()));
            let (format, compression) = (detected.format.clone(), detected.compression.clone());
            let partition = [&upload.partition[..], &file.partition].concat();
            let info = FileInfo { name: file.name.clone(), fields, rows, size, format, compression, layout, partition };
            let sink = builder.add_file(info)?;
            read(&|first_row, columns| sink.add(first_row, columns))?;
            check_width(builder.width(), limits)?;
            Ok(detected)
        };
        let detected = add().map_err(|refusal| in_file(refusal, &file.name))?;
        for note in detected.notes.iter().filter(|note| noted.insert((*note).clone())) {
            notes.note(if files.len() == 1 { note.clone() } else { format!("{}: {note}", file.name) });
        }
        first.get_or_insert(detected);
    }
    let summary = builder.finish(upload.total_rows, upload.size)?;
    Ok((summary, Detected { notes: notes.notes, ..first.unwrap_or_default() }))
}

/// A conflict of schemas is found only after later files have been opened, and names its own file.
fn in_file(refusal: Refusal, name: &str) -> Refusal {
    if refusal.place.file.is_some() { refusal } else { refusal.in_file(name) }
}

/// `options` are given for a text file.
fn check_fields(fields: &[Field], options: Option<&TextOptions>) -> Result<(), Refusal> {
    const DELTA_ACTIONS: [&str; 10] = [
        "commitInfo",
        "protocol",
        "metaData",
        "add",
        "remove",
        "txn",
        "cdc",
        "domainMetadata",
        "checkpointMetadata",
        "sidecar",
    ];
    let is_action = |it: &Field| DELTA_ACTIONS.contains(&&*it.name) && matches!(it.data_type, DataType::Struct(_));
    if fields.iter().all(is_action) {
        return Err(not_a_table(DELTA_LOG));
    }
    let mut stated = options.into_iter().flat_map(|options| &options.text_columns);
    let Some(name) = stated.find(|name| !fields.iter().any(|field| field.is_called(name))) else { return Ok(()) };
    let refusal = Refusal::wrong("unknown_column", format!("`text_columns` names `{name:.60}`, which the file lacks"));
    Err(refusal.suggesting(name, fields.iter().map(|field| &field.name)))
}
