//! The block formats of the Java libraries with which Spark writes LZ4 and Snappy. They are not the usual frames.

use std::io::{self, Cursor, ErrorKind, Read};

use crate::formats::Decompressed;
use crate::import::Input;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

const LZ4_MARK: &[u8] = b"LZ4Block";
const SNAPPY_MARK: &[u8] = b"\x82SNAPPY\0";
/// The largest block that lz4-java writes. Spark's default is 32 KiB.
const MAX_BLOCK_BYTES: usize = 32 << 20;

pub fn starts_like_blocks(head: &[u8]) -> bool {
    head.starts_with(LZ4_MARK) || head.starts_with(SNAPPY_MARK)
}

/// The plain bytes of a log, whatever its codec.
pub fn open(input: &Input, cancel: &Cancel) -> Result<Decompressed, Refusal> {
    let mut head = Vec::new();
    // An error here comes up again when the log is read.
    _ = input.source.open_at(0).and_then(|file| file.take(LZ4_MARK.len() as u64).read_to_end(&mut head));
    let next = match &head[..] {
        LZ4_MARK => lz4_block,
        SNAPPY_MARK => snappy_block,
        _ => return input.decompressed(cancel),
    };
    let blocks = Blocks { packed: input.decompressed(cancel)?, next, block: Cursor::default() };
    Ok(Decompressed::decoded(Box::new(blocks), input.size(), input.limits, cancel))
}

struct Blocks {
    packed: Decompressed,
    /// Takes a block's first four bytes, and what follows them.
    next: fn([u8; 4], &mut dyn Read) -> io::Result<Vec<u8>>,
    block: Cursor<Vec<u8>>,
}

impl Read for Blocks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.block.position() == self.block.get_ref().len() as u64 {
            let mut start = [0; 4];
            if self.packed.read(&mut start[..1])? == 0 {
                return Ok(0);
            }
            self.packed.read_exact(&mut start[1..])?;
            self.block = Cursor::new((self.next)(start, &mut self.packed)?);
        }
        self.block.read(buffer)
    }
}

/// An LZ4 block is the mark, a method, the packed and the plain length, a checksum, and the bytes.
fn lz4_block(start: [u8; 4], packed: &mut dyn Read) -> io::Result<Vec<u8>> {
    const STORED: u8 = 0x10;
    let header = [&start[..], &bytes(packed, 17)?].concat();
    let length = |at: usize| u32::from_le_bytes([header[at], header[at + 1], header[at + 2], header[at + 3]]) as usize;
    let (packed_length, plain_length) = (length(9), length(13));
    if !header.starts_with(LZ4_MARK) || plain_length > MAX_BLOCK_BYTES.min(packed_length.saturating_mul(256)) {
        return Err(io::Error::other("an LZ4 block is corrupt"));
    }
    let block = bytes(packed, packed_length)?;
    if header[8] & 0xf0 == STORED {
        Ok(block)
    } else {
        lz4_flex::decompress(&block, plain_length).map_err(io::Error::other)
    }
}

/// A Snappy block is a length and the bytes. A stream's header is its mark and two versions.
fn snappy_block(start: [u8; 4], packed: &mut dyn Read) -> io::Result<Vec<u8>> {
    if SNAPPY_MARK.starts_with(&start) {
        return bytes(packed, 12).map(|_| Vec::new());
    }
    let block = bytes(packed, u32::from_be_bytes(start) as usize)?;
    if snap::raw::decompress_len(&block)? > MAX_BLOCK_BYTES {
        return Err(io::Error::other("a Snappy block is corrupt"));
    }
    Ok(snap::raw::Decoder::new().decompress_vec(&block)?)
}

fn bytes(packed: &mut dyn Read, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    packed.take(length.min(MAX_BLOCK_BYTES) as u64).read_to_end(&mut bytes)?;
    if bytes.len() == length { Ok(bytes) } else { Err(ErrorKind::UnexpectedEof.into()) }
}
