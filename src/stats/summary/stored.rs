//! A summary as bytes, and what it gives up to keep those within their limit.

use rayon::prelude::*;
use serde::Serialize;

use super::Summary;
use super::limits::{LONG_TEXT, UNIFORM_ROWS, stored_bytes};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// A byte with the format's version follows, then one zstd frame, with a checksum, of the summary in postcard.
const MAGIC: &[u8] = b"dagcast-summary";
/// Version 1 lacks `measured_rows` and `redaction`.
const VERSION: u8 = 2;
const ZSTD_LEVEL: i32 = 3;

impl Summary {
    pub fn encode(&self) -> Vec<u8> {
        [MAGIC, &[VERSION], &compressed(&(self, self.measured_rows, &self.redaction))].concat()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Refusal> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            let message = format!("the table's stored statistics cannot be read ({cause}); upload its data again");
            Refusal::unreadable("unreadable_statistics", message)
        };
        let Some([version @ 1..=VERSION, frame @ ..]) = bytes.strip_prefix(MAGIC) else {
            return Err(unreadable(&"a later version of dagcast wrote them"));
        };
        let plain = zstd::decode_all(frame).map_err(|error| unreadable(&error))?;
        let (summary, rest): (Self, _) = postcard::take_from_bytes(&plain).map_err(|error| unreadable(&error))?;
        if *version == 1 {
            return Ok(Self { measured_rows: summary.guessed_measured_rows(), ..summary });
        }
        let (measured_rows, redaction) = postcard::from_bytes(rest).map_err(|error| unreadable(&error))?;
        Ok(Self { measured_rows, redaction, ..summary })
    }

    /// A sample far under the usual size is the whole of a small file that stood for `total_rows`.
    fn guessed_measured_rows(&self) -> f64 {
        let sampled = self.kept.as_ref().map(|kept| kept.samples.uniform.rows);
        sampled.filter(|&rows| rows < UNIFORM_ROWS / 30).map_or(self.rows, |rows| rows as f64)
    }

    /// Until the summary fits, gives up: the detail of the bulkiest columns, then long text, then sampled rows.
    pub(super) fn fitted(mut self, cancel: &Cancel) -> Result<Self, Refusal> {
        let limit = stored_bytes(self.columns.len()) - MAGIC.len() - 1;
        if packed(&self).len() <= limit / 2 || compressed(&self).len() <= limit {
            return Ok(self);
        }
        self.coarsen_columns(limit / 2 / self.columns.len());
        let for_rows = limit.saturating_sub(compressed(&self.columns).len() + limit / 100);
        let Some(mut kept) = self.kept.take() else { return Ok(self) };

        let long = (0..self.columns.len()).into_par_iter().filter(|&at| self.columns[at].average_bytes() > LONG_TEXT);
        let sampled_bytes = |column: usize| compressed(&kept.samples.uniform.columns[column]).len();
        let mut long: Vec<(usize, usize)> = long.map(|column| (sampled_bytes(column), column)).collect();
        long.retain(|&(bytes, _)| bytes > limit / self.columns.len());
        long.sort_unstable();
        loop {
            cancel.check()?;
            let mut excess = compressed(&kept).len().saturating_sub(for_rows);
            if excess == 0 || kept.samples.uniform.rows == 0 {
                break;
            }
            if long.is_empty() {
                kept = kept.thinned(0.97 * for_rows as f64 / (for_rows + excess) as f64, &self.columns, self.rows);
            }
            while let Some((bytes, column)) = long.pop_if(|_| excess > 0) {
                kept.samples.leave_out(column);
                excess = excess.saturating_sub(bytes);
            }
        }
        self.kept = Some(kept).filter(|kept| kept.samples.uniform.rows > 0);
        Ok(self)
    }

    fn coarsen_columns(&mut self, bytes_each: usize) {
        const MIN_STEPS: usize = 8;
        /// A partition column may take the space of so many others.
        const PARTITION_SHARE: usize = 5;
        let mut columns = std::mem::take(&mut self.columns);
        let width = columns.len();
        columns.par_iter_mut().for_each(|column| {
            let detail = self.detail_of(&column.field, width);
            let limit =
                if self.is_partitioned_by(&column.field.name) { PARTITION_SHARE * bytes_each } else { bytes_each };
            let mut steps = detail.steps;
            while steps >= MIN_STEPS && compressed(&*column).len() > limit {
                column.coarsen(steps, detail);
                steps /= 2;
            }
        });
        self.columns = columns;
    }
}

fn packed(part: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(part).expect("every list in a summary knows its length")
}

fn compressed(part: &impl Serialize) -> Vec<u8> {
    let compress = |plain: &[u8]| {
        let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
        compressor.include_checksum(true)?;
        compressor.compress(plain)
    };
    compress(&packed(part)).expect("compressing in memory cannot fail")
}
