//! How columnar files lie on disk, as their footers state it.

pub struct Layout {
    /// Parquet's row groups.
    pub blocks: u64,
    pub columns: Vec<ColumnLayout>,
}

pub struct ColumnLayout {
    pub bytes: u64,
    /// `None` unless the footer has numeric bounds for the blocks.
    pub ranges: Option<BlockRanges>,
}

/// The minimums and maximums of a column's blocks, summed up.
#[derive(Clone, Copy)]
pub struct BlockRanges {
    min: f64,
    max: f64,
    /// The sum of each block's range times its rows.
    spanned: f64,
    rows: f64,
}

impl Layout {
    /// Adds a file whose columns have these `positions` here.
    pub(super) fn add(&mut self, file: &Self, positions: &[usize]) {
        self.blocks += file.blocks;
        for (added, &position) in file.columns.iter().zip(positions) {
            let Some(column) = self.columns.get_mut(position) else { continue };
            column.bytes = column.bytes.saturating_add(added.bytes);
            column.ranges = column.ranges.zip(added.ranges).map(|(a, b)| a.and(b));
        }
    }
}

impl BlockRanges {
    /// Of one block. A block of nulls has no `bounds`, and every predicate skips it.
    pub fn new(bounds: Option<(f64, f64)>, rows: f64) -> Self {
        let (min, max) = bounds.unwrap_or((f64::INFINITY, f64::NEG_INFINITY));
        Self { min, max, spanned: bounds.map_or(0.0, |_| (max - min) * rows), rows }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            spanned: self.spanned + other.spanned,
            rows: self.rows + other.rows,
        }
    }

    /// See [`crate::stats::Column::block_span`].
    pub(super) fn span(self) -> Option<f64> {
        let span = if self.min == self.max { 1.0 } else { self.spanned / self.rows / (self.max - self.min) };
        Some(span).filter(|span| self.min <= self.max && (0.0..=1.0 + 1e-9).contains(span))
    }
}
