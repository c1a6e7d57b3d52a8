//! The file as the decoder reads it, with limits on what it may be led to allocate.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes as Buffer;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{ChunkReader, Length};

use super::thrift;
use crate::units::Bytes;

/// For one page and one dictionary of every column, unpacked. Most writers aim at 1 MiB each, DuckDB at up to 100.
const PAGE_BYTES: u64 = 1 << 30;

/// One row group's pages. Each read opens the file anew: clones of a `File` share a position, so threads cannot.
pub struct Pages {
    path: PathBuf,
    size: u64,
    held: Mutex<Held>,
}

struct Held {
    /// The largest page so far, by the offset at which a dictionary or a column's data starts.
    largest: BTreeMap<u64, u64>,
    total: u64,
}

impl Pages {
    pub fn new(path: &Path, size: u64, group: &RowGroupMetaData) -> Self {
        let starts =
            group.columns().iter().flat_map(|chunk| [chunk.dictionary_page_offset(), Some(chunk.data_page_offset())]);
        let largest = starts.flatten().chain([0]).map(|start| (start as u64, 0)).collect();
        Self { path: path.to_owned(), size, held: Mutex::new(Held { largest, total: 0 }) }
    }

    fn admit(&self, start: u64, header: &[u8]) -> Result<(), ParquetError> {
        let page = thrift::page_sizes(header);
        let Held { largest, total } = &mut *self.held.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, largest)) = largest.range_mut(..=start).next_back() {
            *total = total.saturating_add(page.unpacked_bytes.saturating_sub(*largest));
            *largest = page.unpacked_bytes.max(*largest);
        }
        if *total > PAGE_BYTES {
            Err(ParquetError::General(format!("one page of each column would take over {}", Bytes(PAGE_BYTES as f64))))
        } else if page.dictionary_entries > page.unpacked_bytes + 1 {
            Err(ParquetError::General("a dictionary claims more entries than it has bytes".into()))
        } else {
            Ok(())
        }
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Pages {
    type T = BufReader<File>;

    /// The decoder reads each page's header through this.
    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let mut reader = BufReader::with_capacity(1024, open_at(&self.path, start)?);
        self.admit(start, reader.fill_buf()?)?;
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Buffer, ParquetError> {
        if start.saturating_add(length as u64) > self.size || length as u64 > PAGE_BYTES {
            return Err(ParquetError::EOF(format!("{length} bytes cannot be read at offset {start}")));
        }
        Ok(read_at(&self.path, start, length)?.into())
    }
}

pub fn read_at(path: &Path, start: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length);
    open_at(path, start)?.take(length as u64).read_to_end(&mut bytes)?;
    if bytes.len() == length { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

fn open_at(path: &Path, start: u64) -> io::Result<File> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    Ok(file)
}
