//! A file's bytes, through its compression if it has any.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;

use super::{Request, unreadable};
use crate::cancel::Cancel;
use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::units::Bytes;

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
        }
    }
}

/// Yields the plain bytes, and fails on cancellation or on a decompression bomb.
pub struct Unpacked {
    pub(super) compression: Option<Compression>,
    bytes: Box<dyn Read + Send>,
    read: u64,
    /// Past this, the file is a bomb whatever the limits allow.
    plausible: u64,
    /// `None` for a file that is plain.
    limits: Option<Limits>,
    cancel: Cancel,
}

impl Unpacked {
    pub(super) fn open(request: &Request) -> Result<Self, Refusal> {
        Self::new(File::open(request.path).map_err(unreadable)?, request.size, request.limits, request.cancel)
    }

    pub fn new(file: impl Read + Send + 'static, size: u64, limits: Limits, cancel: &Cancel) -> Result<Self, Refusal> {
        let mut file = BufReader::new(file);
        let (compression, bytes): (_, Box<dyn Read + Send>) = match file.fill_buf().map_err(unreadable)? {
            [0x1f, 0x8b, ..] => (Some(Compression::Gzip), Box::new(MultiGzDecoder::new(file))),
            // A frame of data, or one to skip.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                (Some(Compression::Zstd), Box::new(zstd::Decoder::with_buffer(file).map_err(unreadable)?))
            }
            _ => (None, Box::new(file)),
        };
        Ok(Self { compression, limits: compression.map(|_| limits), ..Self::decoded(bytes, size, limits, cancel) })
    }

    /// What a `decoder` of the caller's makes of a file of `size` bytes.
    pub fn decoded(decoder: Box<dyn Read + Send>, size: u64, limits: Limits, cancel: &Cancel) -> Self {
        // Real tables shrink about tenfold, and very dull ones a hundredfold.
        let plausible = size.saturating_mul(250).saturating_add(256 << 20);
        Self { compression: None, bytes: decoder, read: 0, plausible, limits: Some(limits), cancel: cancel.clone() }
    }

    /// The next bytes: fewer than `length` only at the end.
    pub fn block(&mut self, length: usize) -> Result<Vec<u8>, Refusal> {
        let mut block = Vec::with_capacity(length);
        self.take(length as u64).read_to_end(&mut block).map_err(unreadable)?;
        Ok(block)
    }
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.cancel.check().map_err(io::Error::other)?;
        let length = self.bytes.read(buffer)?;
        self.read += length as u64;
        self.limits.map_or(Ok(()), |limits| limits.check_unpacked_bytes(self.read)).map_err(io::Error::other)?;
        if self.read > self.plausible {
            let fault = format!("the file unpacks to over {}, the limit for its size", Bytes(self.plausible as f64));
            let message = format!("{fault}; send it uncompressed, or a sample with `total_rows`");
            return Err(io::Error::other(Refusal::too_large("file_too_complex", message)));
        }
        Ok(length)
    }
}
