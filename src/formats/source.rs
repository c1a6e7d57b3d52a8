//! Where a file's bytes are.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::{NamedTempFile, TempPath};

/// A file on disk, or a part of one: the files of a form are spooled one after another.
#[derive(Clone)]
pub struct Source {
    path: PathBuf,
    bytes: Range<u64>,
    /// Deletes a temporary copy once its last reader is done.
    _copy: Option<Arc<TempPath>>,
}

impl Source {
    pub fn new(path: &Path, bytes: Range<u64>) -> Self {
        Self { path: path.to_owned(), bytes, _copy: None }
    }

    pub fn whole(path: &Path) -> io::Result<Self> {
        Ok(Self::new(path, 0..path.metadata()?.len()))
    }

    pub(super) fn copy_of(mut bytes: impl Read) -> io::Result<Self> {
        let (mut file, path) = NamedTempFile::new()?.into_parts();
        let size = io::copy(&mut bytes, &mut file)?;
        Ok(Self { path: path.to_path_buf(), bytes: 0..size, _copy: Some(Arc::new(path)) })
    }

    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    /// Each call opens the file anew, because clones of a `File` share one position.
    pub fn open_at(&self, offset: u64) -> io::Result<Take<File>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.bytes.start + offset.min(self.size())))?;
        Ok(file.take(self.size().saturating_sub(offset)))
    }

    pub(super) fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        self.open_at(offset)?.take(length as u64).read_to_end(&mut bytes)?;
        if bytes.len() == length { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}
