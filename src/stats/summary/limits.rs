//! How much a summary keeps. Every size is here, and none depends on the number of rows.

/// A table of up to this many rows is kept whole; of a larger one, a uniform sample of this many.
pub const UNIFORM_ROWS: usize = 30_000;
/// Rows in each key sample.
pub const KEY_ROWS: usize = 15_000;
/// Columns that get a key sample.
pub const KEY_SAMPLES: usize = 3;
/// The keys are chosen only after the scan, so it keeps a sample for this many candidate columns.
pub const KEY_CANDIDATES: usize = 24;

/// While a file is read, a sample takes at most these bytes: of very wide rows it keeps fewer.
pub const SAMPLE_BYTES: usize = 48 << 20;
/// The samples of all candidate columns together take at most these bytes.
pub const CANDIDATE_BYTES: usize = 2 * SAMPLE_BYTES;

/// Text of more bytes on average is no key, stays out of key samples, and is the first to go when space is short.
pub const LONG_TEXT: f64 = 40.0;

pub const BUCKETS: usize = 256;
pub const MAX_COMMON_VALUES: usize = 100;

/// The most bytes of a stored summary: 4 MB up to 20 columns, then more in proportion, up to 16 MB.
pub fn stored_bytes(columns: usize) -> usize {
    columns.clamp(20, 80) * 200_000
}

/// What is kept of one column.
#[derive(Clone, Copy)]
pub struct Detail {
    /// Each value is counted while there are no more than this many.
    pub exact_values: usize,
    /// The steps of the distribution, once values are too many to count.
    pub steps: usize,
    pub registers: usize,
    pub sketch_width: usize,
}

impl Detail {
    /// Partitions are pruned and sized by their values' counts, so these stay exact far longer.
    pub const PARTITION: Self = Self { exact_values: 100_000, ..Self::FULL };
    const FULL: Self = Self { exact_values: 8192, steps: 1024, registers: 65_536, sketch_width: 2048 };
    const COLUMNS_IN_FULL: usize = 128;

    /// In a very wide table, each column keeps half as much whenever their number doubles.
    pub fn among(columns: usize) -> Self {
        let share = columns.div_ceil(Self::COLUMNS_IN_FULL).next_power_of_two().min(32);
        Self {
            exact_values: Self::FULL.exact_values / share,
            steps: Self::FULL.steps / share,
            registers: Self::FULL.registers / share,
            sketch_width: Self::FULL.sketch_width / share,
        }
    }

    /// Counted text may take this many bytes in all.
    pub fn exact_bytes(self) -> usize {
        self.exact_values * 128
    }
}
