//! A temporary file for the packed samples of the tables that a request reads beyond its memory budget.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use crate::stats::Spilled;

/// The file has no name and only its owner can read it. It goes with the last table that was spilled to it.
pub struct SpillFile(Arc<Mutex<File>>);

#[derive(Debug)]
struct Extent {
    file: Arc<Mutex<File>>,
    offset: u64,
    length: usize,
}

impl SpillFile {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(Mutex::new(tempfile::tempfile()?))))
    }

    pub fn append(&self, bytes: &[u8]) -> io::Result<Arc<dyn Spilled>> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let offset = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes)?;
        Ok(Arc::new(Extent { file: Arc::clone(&self.0), offset, length: bytes.len() }))
    }
}

impl Spilled for Extent {
    /// An estimate cannot go on without its sample. If the disk fails, the panic fails only this request.
    fn read(&self) -> Vec<u8> {
        let (mut file, mut bytes) = (self.file.lock().unwrap_or_else(PoisonError::into_inner), vec![0; self.length]);
        let read = file.seek(SeekFrom::Start(self.offset)).and_then(|_| file.read_exact(&mut bytes));
        read.expect("the spill file holds what was written to it");
        bytes
    }
}
