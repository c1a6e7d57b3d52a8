//! Summarising the files of one upload. Nothing is stored until every one of them has been read.

use super::{Failure, SpooledFiles};
use crate::cancel::Cancel;
use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::stats::{Detected, Summary, Upload};

const MAX_NOTES: usize = 20;

/// The summary of these files alone, and how the first was read, with the notes on all.
///
/// Each file is read to match the `stored` summary and the files before it, as if it had been added on its own.
pub(super) fn summarise(
    SpooledFiles { spool, files }: &SpooledFiles,
    upload: &Upload,
    stored: Option<&Summary>,
    limits: Limits,
    cancel: &Cancel,
) -> Result<(Summary, Detected), Failure> {
    if let [(name, _)] = files.as_slice() {
        return Ok(Summary::of_file(spool.path(), upload, stored, limits, cancel).map_err(|it| it.in_file(name))?);
    }
    if upload.total_rows.is_some() || upload.size.is_some() {
        let message = "`total_rows` and `size_bytes` describe one file; upload the files, then PATCH the totals";
        return Err(Refusal::unreadable("invalid_parameter", message).into());
    }
    let (mut added, mut notes) = (None::<(Summary, Detected)>, Vec::new());
    let mut with_stored = stored.cloned();
    for (name, bytes) in files {
        let in_file = |refusal: Refusal| refusal.in_file(name);
        let file = spool.copy_of(bytes.clone()).map_err(Failure::storage)?;
        let earlier = with_stored.as_ref().or(added.as_ref().map(|(summary, _)| summary));
        let (summary, detected) = Summary::of_file(file.path(), upload, earlier, limits, cancel).map_err(in_file)?;
        notes.extend(detected.notes.iter().map(|note| format!("{name}: {note}")));
        notes.truncate(MAX_NOTES);
        with_stored = with_stored.map(|whole| whole.merge(&summary, cancel)).transpose().map_err(in_file)?;
        added = Some(match added {
            Some((before, first)) => (before.merge(&summary, cancel).map_err(in_file)?, first),
            None => (summary, detected),
        });
    }
    let (summary, first) = added.ok_or_else(|| Refusal::unreadable("unreadable_body", "the form holds no file"))?;
    Ok((summary, Detected { notes, ..first }))
}
