//! The one pass over the rows. All threads add their batches to the same counters and reservoirs.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::column::ColumnSummary;
use super::counter::ColumnCounter;
use super::keys;
use super::limits::{CANDIDATE_BYTES, Detail, KEY_ROWS, SAMPLE_BYTES, UNIFORM_ROWS};
use super::reservoir::{PackedRow, Reservoir, SampledRow};
use super::samples::SampledRows;
use crate::stats::cells::Cells;
use crate::stats::{KeySample, Samples, hash};
use crate::types::Field;

/// What a scan needs to know of the table that its file will join.
pub struct ScanOptions<'a> {
    pub samples_by_key: bool,
    /// The columns that have key samples already.
    pub keys: Vec<&'a str>,
    pub partitioned_by: Vec<&'a str>,
}

pub struct Scan {
    rows: AtomicU64,
    columns: Vec<ColumnScan>,
    uniform: Mutex<Reservoir>,
    established_keys: Vec<usize>,
}

struct ColumnScan {
    counter: Mutex<ColumnCounter>,
    /// For a column that may turn out to be a key.
    by_key: Option<Mutex<Reservoir>>,
}

impl Scan {
    pub fn new(fields: &[Field], rows: Option<u64>, options: &ScanOptions) -> Self {
        let is_among = |names: &[&str], field: &Field| names.iter().any(|name| field.is_called(name));
        let established_keys: Vec<usize> =
            (0..fields.len()).filter(|&at| is_among(&options.keys, &fields[at])).collect();
        let candidates = if options.samples_by_key { keys::candidates(fields, &established_keys) } else { Vec::new() };
        let key_bytes = SAMPLE_BYTES.min(CANDIDATE_BYTES / candidates.len().max(1));
        let columns = fields.iter().enumerate().map(|(index, field)| {
            let is_partition = is_among(&options.partitioned_by, field);
            let detail = if is_partition { Detail::PARTITION } else { Detail::among(fields.len()) };
            ColumnScan {
                counter: Mutex::new(ColumnCounter::new(field, detail)),
                by_key: candidates.contains(&index).then(|| Mutex::new(Reservoir::new(KEY_ROWS, key_bytes, rows))),
            }
        });
        Self {
            rows: AtomicU64::new(0),
            columns: columns.collect(),
            uniform: Mutex::new(Reservoir::new(UNIFORM_ROWS, SAMPLE_BYTES, rows)),
            established_keys,
        }
    }

    /// The number of rows, the columns and the rows kept.
    pub fn finish(self) -> (f64, Vec<ColumnSummary>, SampledRows) {
        let (rows, width) = (self.rows.into_inner(), self.columns.len());
        let mut uniform = unlocked(self.uniform);
        uniform.trim();
        let (threshold, priorities) = (uniform.threshold(), uniform.priorities().collect());
        let sample = uniform.sample(width);
        drop(uniform);

        let (counters, mut reservoirs): (Vec<_>, Vec<_>) =
            self.columns.into_iter().map(|column| (unlocked(column.counter), column.by_key.map(unlocked))).unzip();
        let sampled: Vec<_> = sample.columns.iter().flatten().collect();
        let columns: Vec<_> =
            counters.into_par_iter().zip(sampled).map(|(counter, sampled)| counter.finish(rows, sampled)).collect();

        // A table that is kept whole needs no key samples.
        reservoirs.iter_mut().for_each(|reservoir| _ = reservoir.take_if(|_| threshold == 1.0));
        reservoirs.iter_mut().flatten().for_each(Reservoir::trim);
        let sampled_rows = |column: usize| reservoirs[column].as_ref().map(|reservoir| reservoir.priorities().len());
        let mut chosen = keys::choose(&columns, |column| sampled_rows(column).is_some_and(|rows| rows > 0));
        let also_needed = |&&column: &&usize| sampled_rows(column).is_some() && !chosen.contains(&column);
        chosen.extend(self.established_keys.iter().filter(also_needed).collect::<Vec<_>>());
        let key_sample = |column: usize| Some(KeySample { column, sample: reservoirs[column].as_ref()?.sample(width) });
        let by_key = chosen.into_par_iter().filter_map(key_sample).collect();
        (rows as f64, columns, SampledRows::new(Samples { uniform: sample, by_key }, priorities, rows as f64))
    }

    /// `seed` differs from file to file, so that equal files are sampled independently. `first_row` counts from the
    /// start of the file, and `rows_before` are those of the earlier files.
    pub fn add(&self, seed: u64, first_row: u64, rows_before: u64, batch: &[Cells]) {
        let rows = batch.first().map_or(0, Cells::rows);
        self.rows.fetch_add(rows as u64, Ordering::Relaxed);
        let mut draw = BatchSampler { batch, first_row: rows_before + first_row, packed: vec![None; rows] };
        let row_hash = |row: usize| (row, hash::chained(seed, (first_row + row as u64) as i64));
        draw.offer(&self.uniform, (0..rows).map(row_hash));

        let mut hashes = Vec::with_capacity(rows);
        for (column, cells) in self.columns.iter().zip(batch) {
            hashes.clear();
            cells.for_each_hash(|row, hash| hashes.push((row, hash)));
            lock(&column.counter).add(cells, &hashes);
            if let Some(reservoir) = &column.by_key {
                draw.offer(reservoir, hashes.iter().copied());
            }
        }
    }
}

/// Draws the rows of one batch, and packs each at most once.
struct BatchSampler<'a> {
    batch: &'a [Cells],
    first_row: u64,
    packed: Vec<Option<PackedRow>>,
}

impl BatchSampler<'_> {
    fn offer(&mut self, reservoir: &Mutex<Reservoir>, hashes: impl Iterator<Item = (usize, u64)>) {
        let threshold = lock(reservoir).threshold();
        let low = hashes.map(|(row, hash)| (row, hash::fraction(hash))).filter(|&(_, priority)| priority < threshold);
        let drawn = low.map(|(row, priority)| SampledRow {
            priority,
            number: self.first_row + row as u64,
            row: self.packed[row].get_or_insert_with(|| PackedRow::new(self.batch, row)).clone(),
        });
        let drawn = drawn.collect();
        lock(reservoir).add(drawn);
    }
}

/// A panic in one thread fails the whole scan, so what it left half done is never used.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unlocked<T>(mutex: Mutex<T>) -> T {
    mutex.into_inner().unwrap_or_else(PoisonError::into_inner)
}
