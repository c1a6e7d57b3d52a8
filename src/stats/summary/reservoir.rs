//! The rows of lowest priority that a scan has met: a reservoir sample that does not depend on their order.

use std::sync::Arc;

use rayon::prelude::*;

use crate::stats::cells::Cells;
use crate::stats::{Sample, SampleColumn};
use crate::types::Value;

/// Holds every row whose priority lies under the threshold, and lowers the threshold to stay within its limits.
pub struct Reservoir {
    max_rows: usize,
    max_bytes: usize,
    threshold: f64,
    drawn: Vec<SampledRow>,
    bytes: usize,
}

pub struct SampledRow {
    /// In [0, 1). Rows of equal priority stay or go together.
    pub priority: f64,
    /// The row's number in the scan, which breaks ties.
    pub number: u64,
    pub row: PackedRow,
}

/// A row's values as bytes, in a fifth of their space, and shared by the reservoirs that drew it.
#[derive(Clone)]
pub struct PackedRow(Arc<[u8]>);

impl PackedRow {
    pub fn new(batch: &[Cells], row: usize) -> Self {
        let pack =
            |bytes, cells: &Cells| postcard::to_extend(&cells.value(row), bytes).expect("a vector takes any value");
        Self(batch.iter().fold(Vec::with_capacity(16 * batch.len()), pack).into())
    }
}

impl Reservoir {
    /// Where the file's `rows` are known, rows that stand no chance of staying are never drawn.
    pub fn new(max_rows: usize, max_bytes: usize, rows: Option<u64>) -> Self {
        let threshold = rows.map_or(1.0, |rows| (1.5 * max_rows as f64 / rows as f64).min(1.0));
        Self { max_rows, max_bytes, threshold, drawn: Vec::new(), bytes: 0 }
    }

    pub fn threshold(&self) -> f64 {
        self.threshold
    }

    pub fn add(&mut self, drawn: Vec<SampledRow>) {
        for drawn in drawn {
            if drawn.priority < self.threshold {
                self.bytes += drawn.row.0.len();
                self.drawn.push(drawn);
            }
            // The slack spreads the cost of sorting.
            if self.drawn.len() > self.max_rows / 4 * 5 || self.bytes > self.max_bytes / 4 * 5 {
                self.trim();
            }
        }
    }

    /// Sorts the rows, and keeps as many as fit.
    pub fn trim(&mut self) {
        self.drawn.sort_by(|a, b| a.priority.total_cmp(&b.priority).then(a.number.cmp(&b.number)));
        let mut bytes = 0;
        let first_out = self.drawn.iter().enumerate().find(|(index, drawn)| {
            bytes += drawn.row.0.len();
            *index == self.max_rows || bytes > self.max_bytes
        });
        if let Some((_, first_out)) = first_out {
            self.threshold = first_out.priority;
            self.drawn.truncate(self.drawn.partition_point(|drawn| drawn.priority < self.threshold));
            self.bytes = self.drawn.iter().map(|drawn| drawn.row.0.len()).sum();
        }
    }

    pub fn priorities(&self) -> impl ExactSizeIterator<Item = f64> {
        self.drawn.iter().map(|drawn| drawn.priority)
    }

    /// The rows by column, at the threshold's rate.
    pub fn sample(&self, columns: usize) -> Sample {
        /// Unpacked values are large, so only so many columns are unpacked at a time.
        const AT_A_TIME: usize = 32;
        let mut unread: Vec<&[u8]> = self.drawn.iter().map(|drawn| &*drawn.row.0).collect();
        let mut sample = Sample::new(self.threshold, unread.len(), Vec::new());
        while sample.columns.len() < columns {
            let mut unpacked = vec![Vec::new(); AT_A_TIME.min(columns - sample.columns.len())];
            for row in &mut unread {
                for values in &mut unpacked {
                    let (value, rest) = postcard::take_from_bytes::<Value>(row).expect("a packed row has every column");
                    values.push(value);
                    *row = rest;
                }
            }
            sample.columns.par_extend(unpacked.into_par_iter().map(|values| Some(SampleColumn::from_rows(&values))));
        }
        sample
    }
}
