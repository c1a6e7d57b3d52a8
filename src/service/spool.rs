//! Spools an upload to a temporary file, because Parquet is read from its end.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};
use tokio::io::{AsyncWriteExt, BufWriter};
use xxhash_rust::xxh3::Xxh3;

const BUFFER_BYTES: usize = 1 << 20;

/// Dropping a spool deletes its file.
pub struct Spool {
    writer: BufWriter<tokio::fs::File>,
    name: Name,
    digest: Box<Xxh3>,
    length: u64,
}

/// Files one after another in a single spool, so that thousands of them take one descriptor.
pub struct SpooledFiles {
    pub spool: Spool,
    /// The name and the bytes of each.
    pub files: Vec<(String, Range<u64>)>,
}

enum Name {
    /// The file is already unlinked, so that not even a crash leaves users' data behind.
    Descriptor(PathBuf),
    Temporary(TempPath),
}

impl Spool {
    /// `parameters` count towards the digest, as they change what the bytes mean.
    pub fn new(parameters: &str) -> io::Result<Self> {
        let (file, path) = NamedTempFile::with_prefix("dagcast-")?.into_parts();
        let name = descriptor_path(&file).map_or(Name::Temporary(path), Name::Descriptor);
        let mut digest = Box::new(Xxh3::new());
        digest.update(format!("{parameters}\n").as_bytes());
        Ok(Self { writer: BufWriter::with_capacity(BUFFER_BYTES, file.into()), name, digest, length: 0 })
    }

    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.digest.update(bytes);
        self.length += bytes.len() as u64;
        self.writer.write_all(bytes).await
    }

    /// Makes the end of a form's file count towards the digest: the same bytes cut elsewhere are other files.
    pub fn end_file(&mut self) {
        self.digest.update(&self.length.to_be_bytes());
    }

    pub async fn finished(mut self) -> io::Result<Self> {
        self.writer.flush().await.map(|()| self)
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub(super) fn path(&self) -> &Path {
        match &self.name {
            Name::Descriptor(path) => path,
            Name::Temporary(path) => path,
        }
    }

    pub(super) fn digest(&self) -> [u8; 16] {
        self.digest.digest128().to_be_bytes()
    }
}

/// A path that opens the file anew, even once it has no name.
#[cfg(target_os = "linux")]
fn descriptor_path(file: &File) -> Option<PathBuf> {
    use std::os::fd::AsRawFd;
    Some(PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()))).filter(|path| File::open(path).is_ok())
}

#[cfg(not(target_os = "linux"))]
fn descriptor_path(_: &File) -> Option<PathBuf> {
    None
}
