//! A file to import, and what kind it is.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::ops::Range;
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;

use crate::cancel::Cancel;
use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::stats::{Unpacked, legacy_encoding, stated_encoding, unreadable};
use crate::units::Bytes;

/// Of the files that are read whole, together.
const LARGEST_TEXT: u64 = 512 << 20;
pub(super) const HEAD_BYTES: usize = 4096;

pub struct Input {
    /// As its sender calls it: a name, a path, or nothing.
    pub name: String,
    pub path: PathBuf,
    /// The part of `path` that it takes up.
    pub bytes: Range<u64>,
    /// Under which it is read.
    pub limits: Limits,
}

impl Input {
    pub fn of_file(path: &Path, limits: Limits) -> io::Result<Self> {
        Ok(Self { name: path.display().to_string(), path: path.to_owned(), bytes: 0..path.metadata()?.len(), limits })
    }

    pub(super) fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    /// The parts of its name, from the file's own to the outermost folder.
    pub(super) fn name_parts(&self) -> impl Iterator<Item = &str> {
        self.name.rsplit(['/', '\\'])
    }

    pub(super) fn file_name(&self) -> &str {
        self.name_parts().next().unwrap_or_default()
    }

    /// The file's name without its extensions, if anything is left.
    pub(super) fn stem(&self) -> Option<&str> {
        self.file_name().split('.').next().filter(|stem| !stem.trim().is_empty() && *stem != "-")
    }

    pub(super) fn has_extension(&self, extensions: &[&str]) -> bool {
        let mut found = self.file_name().split('.').skip(1);
        found.any(|found| extensions.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
    }

    /// Checksums, markers and uncommitted files, which come along when a whole folder is sent.
    pub(super) fn is_clutter(&self) -> bool {
        let name = self.file_name();
        [".crc", ".tmp"].iter().any(|ending| name.ends_with(ending))
            || ["._", "appstatus_", "_started_", "_committed_", "_last_"].iter().any(|start| name.starts_with(start))
            || ["_SUCCESS", "_metadata", "_common_metadata", ".DS_Store"].contains(&name)
            || matches!(self.name_parts().nth(1), Some(".tmp" | "_commits" | "_staged_commits"))
            || self.is_delta_bookkeeping()
    }

    /// Beside commits and checkpoints, Delta's writers keep files of their own in the log, under hidden names.
    fn is_delta_bookkeeping(&self) -> bool {
        let mut in_log = self.name_parts().take_while(|part| *part != "_delta_log");
        self.name_parts().any(|part| part == "_delta_log")
            && in_log.any(|part| part.starts_with(['_', '.']) && part != "_sidecars")
    }

    /// Names this file in a refusal.
    pub(super) fn about(&self) -> impl Fn(Refusal) -> Refusal {
        |refusal| refusal.in_file(&self.name)
    }

    pub(super) fn raw(&self) -> Result<Take<File>, Refusal> {
        self.raw_from(0)
    }

    fn raw_from(&self, offset: u64) -> Result<Take<File>, Refusal> {
        let mut file = File::open(&self.path).map_err(unreadable)?;
        file.seek(SeekFrom::Start(self.bytes.start + offset)).map_err(unreadable)?;
        Ok(file.take(self.size() - offset))
    }

    /// Through gzip or zstd.
    pub(super) fn unpacked(&self, cancel: &Cancel) -> Result<Unpacked, Refusal> {
        Unpacked::new(self.raw()?, self.size(), self.limits, cancel)
    }

    pub(super) fn ends_with(&self, ending: &[u8]) -> Result<bool, Refusal> {
        let mut found = Vec::new();
        self.raw_from(self.size().saturating_sub(ending.len() as u64))?.read_to_end(&mut found).map_err(unreadable)?;
        Ok(found == ending)
    }

    /// All of it, decoded, with `\n` for every line end.
    pub fn text(&self, cancel: &Cancel) -> Result<String, Refusal> {
        let mut bytes = Vec::new();
        self.unpacked(cancel)?.take(LARGEST_TEXT + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        check_text_length(bytes.len() as u64)?;
        let unknown =
            || Refusal::unreadable("unknown_encoding", "the text is in an unknown encoding; save it as UTF-8");
        let encoding = match stated_encoding(&bytes[..bytes.len().min(HEAD_BYTES)], None)? {
            Some(stated) => stated,
            None if str::from_utf8(&bytes).is_ok() => UTF_8,
            None => legacy_encoding(self.unpacked(cancel)?).map_err(|_| unknown())?,
        };
        let (text, has_faults) = encoding.decode_with_bom_removal(&bytes);
        match (has_faults, text.contains('\r')) {
            (true, _) => Err(unknown()),
            (false, true) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
            (false, false) => Ok(text.into_owned()),
        }
    }
}

pub(super) fn check_text_length(bytes: u64) -> Result<(), Refusal> {
    if bytes > LARGEST_TEXT {
        let message = format!("scripts, JSON and YAML have at most {} in all", Bytes(LARGEST_TEXT as f64));
        return Err(Refusal::too_large("file_too_complex", message));
    }
    Ok(())
}
