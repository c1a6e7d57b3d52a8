//! A file's bytes, through its compression if it has any.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;

use super::{Source, unreadable};
use crate::types::cancel::Cancel;
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;
use crate::types::units::Bytes;

/// Yields the plain bytes, and fails on cancellation or on a decompression bomb.
pub struct Decompressed {
    pub(super) compression: Option<&'static str>,
    bytes: Box<dyn Read + Send>,
    read: u64,
    /// Past this, the file is a bomb whatever the limits allow.
    max_bytes: u64,
    /// `None` for a file that is plain.
    limits: Option<Limits>,
    cancel: Cancel,
}

impl Decompressed {
    pub fn open(source: &Source, limits: Limits, cancel: &Cancel) -> Result<Self, Refusal> {
        Self::new(source.open_at(0).map_err(unreadable)?, source.size(), limits, cancel)
    }

    pub fn new(file: impl Read + Send + 'static, size: u64, limits: Limits, cancel: &Cancel) -> Result<Self, Refusal> {
        let mut file = BufReader::new(file);
        let (compression, bytes): (_, Box<dyn Read + Send>) = match file.fill_buf().map_err(unreadable)? {
            [0x1f, 0x8b, ..] => (Some("gzip"), Box::new(MultiGzDecoder::new(file))),
            // A zstd frame of data, or a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                (Some("zstd"), Box::new(zstd::Decoder::with_buffer(file).map_err(unreadable)?))
            }
            _ => (None, Box::new(file)),
        };
        Ok(Self { compression, limits: compression.map(|_| limits), ..Self::decoded(bytes, size, limits, cancel) })
    }

    /// Applies the same limits to the caller's own `decoder` of a file of `size` bytes.
    pub fn decoded(decoder: Box<dyn Read + Send>, size: u64, limits: Limits, cancel: &Cancel) -> Self {
        // Real tables shrink about tenfold, and very repetitive ones a hundredfold.
        let max_bytes = size.saturating_mul(250).saturating_add(256 << 20);
        Self { compression: None, bytes: decoder, read: 0, max_bytes, limits: Some(limits), cancel: cancel.clone() }
    }

    /// The next bytes: fewer than `length` only at the end.
    pub fn block(&mut self, length: usize) -> Result<Vec<u8>, Refusal> {
        let mut block = Vec::with_capacity(length);
        self.take(length as u64).read_to_end(&mut block).map_err(unreadable)?;
        Ok(block)
    }
}

impl Read for Decompressed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.cancel.check().map_err(io::Error::other)?;
        let length = self.bytes.read(buffer)?;
        self.read += length as u64;
        self.limits.map_or(Ok(()), |limits| limits.check_unpacked_bytes(self.read)).map_err(io::Error::other)?;
        if self.read > self.max_bytes {
            let fault = format!("the file unpacks to over {}, the limit for its size", Bytes(self.max_bytes as f64));
            let message = format!("{fault}; send it uncompressed, or a sample with `total_rows`");
            return Err(io::Error::other(Refusal::too_large("file_too_complex", message)));
        }
        Ok(length)
    }
}
