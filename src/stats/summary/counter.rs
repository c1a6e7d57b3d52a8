//! The running counts of one column while a file is read. The order of the batches makes no difference to them.

use rustc_hash::FxHashMap;

use super::column::{ColumnSummary, Sketches, value_hits};
use super::distribution::{CdfStep, Distribution};
use super::limits::Detail;
use crate::stats::SampleColumn;
use crate::stats::cells::Cells;
use crate::types::{Field, Value};

pub struct ColumnCounter {
    field: Field,
    detail: Detail,
    values: u64,
    bytes: u64,
    items: u64,
    counts: Counts,
}

enum Counts {
    /// Values and their rows, by hash.
    Exact {
        by_hash: FxHashMap<u64, (Value, u64)>,
        text_bytes: usize,
    },
    Sketched {
        sketches: Sketches,
        extremes: Option<(Value, Value)>,
    },
}

impl ColumnCounter {
    pub fn new(field: &Field, detail: Detail) -> Self {
        let counts = if field.data_type.is_nested() {
            Counts::Sketched { sketches: Sketches::new(detail), extremes: None }
        } else {
            Counts::Exact { by_hash: FxHashMap::default(), text_bytes: 0 }
        };
        Self { field: field.clone(), detail, values: 0, bytes: 0, items: 0, counts }
    }

    /// `hashes` has the row and the hash of each of the `cells` that is not null.
    pub fn add(&mut self, cells: &Cells, hashes: &[(usize, u64)]) {
        self.values += hashes.len() as u64;
        self.bytes += cells.bytes();
        self.items += cells.items();
        let counted = self.count_exactly(cells, hashes);
        if let Counts::Sketched { sketches, extremes } = &mut self.counts {
            hashes[counted..].iter().for_each(|&(_, hash)| sketches.add(hash, 1));
            *extremes = [extremes.take(), cells.extremes()].into_iter().flatten().reduce(enclosing);
        }
    }

    /// Counts values for as long as they are few, then turns to sketches. Returns how many it counted.
    fn count_exactly(&mut self, cells: &Cells, hashes: &[(usize, u64)]) -> usize {
        let Counts::Exact { by_hash, text_bytes } = &mut self.counts else { return 0 };
        for (index, &(row, hash)) in hashes.iter().enumerate() {
            if let Some((_, rows)) = by_hash.get_mut(&hash) {
                *rows += 1;
                continue;
            }
            let value = cells.value(row);
            if let Value::Text(text) = &value {
                *text_bytes += text.len();
            }
            by_hash.insert(hash, (value, 1));
            if by_hash.len() > self.detail.exact_values || *text_bytes > self.detail.exact_bytes() {
                let mut sketches = Sketches::new(self.detail);
                by_hash.iter().for_each(|(&hash, &(_, rows))| sketches.add(hash, rows));
                let ordered = by_hash.values().map(|(value, _)| value).filter(|value| value.is_ordered());
                let extremes = ordered.map(|value| (value.clone(), value.clone())).reduce(enclosing);
                self.counts = Counts::Sketched { sketches, extremes };
                return index + 1;
            }
        }
        hashes.len()
    }

    /// Where values were too many to count, their distribution comes from the uniform sample.
    pub fn finish(self, rows: u64, sampled: &SampleColumn) -> ColumnSummary {
        let values = self.values as f64;
        let (distinct, distribution, sketches) = match self.counts {
            Counts::Exact { by_hash, .. } => {
                let distinct = by_hash.len() as f64;
                let steps = by_hash.into_values().map(|(value, rows)| CdfStep::counted(value, rows as f64));
                (distinct, steps.collect(), None)
            }
            Counts::Sketched { sketches, extremes } => {
                let distinct = sketches.distinct.distinct().min(values);
                let distribution = extremes.map_or_else(Distribution::default, |(min, max)| {
                    let sampled = Distribution::from_sample(&value_hits(sampled), values, distinct);
                    // The sketch never counts too few, so it caps what the sample suggests.
                    let capped = sampled.steps().iter().map(|step| {
                        let equal = step.equal.min(sketches.frequency.rows(&step.value).0);
                        CdfStep { value: step.value.clone(), equal, others: step.others }
                    });
                    Distribution::between(min, max, capped.collect(), values).coarsened(self.detail.steps)
                });
                (distinct, distribution, Some(sketches))
            }
        };
        ColumnSummary {
            field: self.field,
            nulls: rows as f64 - values,
            values,
            distinct,
            bytes: self.bytes as f64,
            items: self.items as f64,
            disk_bytes: None,
            block_span: None,
            distribution,
            sketches,
        }
    }
}

fn enclosing(a: (Value, Value), b: (Value, Value)) -> (Value, Value) {
    (a.0.min(b.0), a.1.max(b.1))
}
