//! The file as the decoder reads it, with limits on what it may be led to allocate.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Take};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes as Buffer;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{ChunkReader, Length};

use super::thrift;
use crate::formats::Source;
use crate::types::units::Bytes;

/// For one page and one dictionary of every column, unpacked. Most writers aim at 1 MiB each, DuckDB at up to 100.
const PAGE_BYTES: u64 = 1 << 30;

/// One row group's pages.
pub struct Pages {
    source: Source,
    held: Mutex<Held>,
}

struct Held {
    /// The largest page so far, by the offset at which a dictionary or a column's data starts.
    largest: BTreeMap<u64, u64>,
    total: u64,
}

impl Pages {
    pub fn new(source: &Source, group: &RowGroupMetaData) -> Self {
        let starts =
            group.columns().iter().flat_map(|chunk| [chunk.dictionary_page_offset(), Some(chunk.data_page_offset())]);
        let largest = starts.flatten().chain([0]).map(|start| (start as u64, 0)).collect();
        Self { source: source.clone(), held: Mutex::new(Held { largest, total: 0 }) }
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
        self.source.size()
    }
}

impl ChunkReader for Pages {
    type T = BufReader<Take<File>>;

    /// The decoder reads each page's header through this.
    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let mut reader = BufReader::with_capacity(1024, self.source.open_at(start)?);
        self.admit(start, reader.fill_buf()?)?;
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Buffer, ParquetError> {
        if start.saturating_add(length as u64) > self.len() || length as u64 > PAGE_BYTES {
            return Err(ParquetError::EOF(format!("{length} bytes cannot be read at offset {start}")));
        }
        Ok(self.source.read_at(start, length)?.into())
    }
}
