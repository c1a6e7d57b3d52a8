//! Two sketches of a column's hashed values: how often each occurs, and how many there are.
//!
//! Both index by low bits of the hash, so a sketch folds onto a smaller one, and any two merge.

use serde::{Deserialize, Serialize};

use super::hash;
use crate::types::Value;
use crate::types::units::Rows;

/// The Count-Min sketch (Cormode and Muthukrishnan, 2005).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CountMin {
    /// `DEPTH` lines of equal width, a power of two.
    counters: Vec<u64>,
}

impl CountMin {
    const DEPTH: usize = 5;
    /// Each line indexes by its own bits of the one hash.
    const BITS_PER_LINE: usize = 12;

    pub(super) fn new(width: usize) -> Self {
        debug_assert!(width.is_power_of_two() && width <= 1 << Self::BITS_PER_LINE);
        Self { counters: vec![0; Self::DEPTH * width] }
    }

    /// Never too few, and too many by about [`Self::noise`].
    pub fn rows(&self, value: &Value) -> Rows {
        Rows(self.slots(hash::of_value(value)).into_iter().map(|slot| self.counters[slot]).min().unwrap_or(0) as f64)
    }

    /// The rows that other values add to a counter, on average.
    pub fn noise(&self) -> Rows {
        Rows(self.counters.iter().map(|&count| count as f64).sum::<f64>() / self.counters.len() as f64)
    }

    #[inline]
    pub(super) fn add(&mut self, hash: u64, rows: u64) {
        for slot in self.slots(hash) {
            self.counters[slot] = self.counters[slot].saturating_add(rows);
        }
    }

    pub(super) fn scaled(&self, factor: f64) -> Self {
        Self { counters: self.counters.iter().map(|&count| (count as f64 * factor).round() as u64).collect() }
    }

    pub(super) fn merged(&self, other: &Self) -> Self {
        let width = self.width().min(other.width());
        let mut merged = Self::new(width);
        for sketch in [self, other] {
            for (sums, line) in merged.counters.chunks_mut(width).zip(sketch.counters.chunks(sketch.width())) {
                for counts in line.chunks(width) {
                    sums.iter_mut().zip(counts).for_each(|(sum, &count)| *sum = sum.saturating_add(count));
                }
            }
        }
        merged
    }

    pub(super) fn memory_bytes(&self) -> usize {
        size_of_val(&*self.counters)
    }

    fn width(&self) -> usize {
        self.counters.len() / Self::DEPTH
    }

    fn slots(&self, hash: u64) -> [usize; Self::DEPTH] {
        let width = self.width();
        std::array::from_fn(|line| line * width + ((hash >> (line * Self::BITS_PER_LINE)) as usize & (width - 1)))
    }
}

/// HyperLogLog (Flajolet et al., 2007). Its standard error is 1.04 / √registers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct HyperLogLog {
    /// The longest run of leading zeros, plus one, among the hashes that end in the register's index.
    registers: Vec<u8>,
}

impl HyperLogLog {
    /// The low bits of a hash, which are left for the index.
    const INDEX_MASK: u64 = 0xffff;

    pub fn new(registers: usize) -> Self {
        debug_assert!(registers.is_power_of_two() && registers as u64 <= Self::INDEX_MASK + 1);
        Self { registers: vec![0; registers] }
    }

    #[inline]
    pub fn add(&mut self, hash: u64) {
        let index = hash as usize & (self.registers.len() - 1);
        let rank = (hash | Self::INDEX_MASK).leading_zeros() as u8 + 1;
        self.registers[index] = self.registers[index].max(rank);
    }

    pub fn merged(&self, other: &Self) -> Self {
        let size = self.registers.len().min(other.registers.len());
        let mut registers = vec![0; size];
        for ranks in self.registers.chunks(size).chain(other.registers.chunks(size)) {
            registers.iter_mut().zip(ranks).for_each(|(register, &rank)| *register = rank.max(*register));
        }
        Self { registers }
    }

    pub fn memory_bytes(&self) -> usize {
        self.registers.len()
    }

    /// The estimator of Ertl, "New cardinality estimation algorithms for HyperLogLog sketches" (2017), which has no
    /// bias at small counts. Its term for full registers is left out: that matters only near 2^63 values.
    pub fn distinct(&self) -> f64 {
        let size = self.registers.len() as f64;
        let mut by_rank = [0u32; 256];
        self.registers.iter().for_each(|&rank| by_rank[usize::from(rank)] += 1);
        let empty = f64::from(by_rank[0]) / size;
        if empty == 1.0 {
            return 0.0;
        }
        let filled: f64 = by_rank[1..].iter().rev().fold(0.0, |sum, &count| (sum + f64::from(count)) / 2.0);
        let (mut sigma, mut power, mut weight) = (empty, empty, 1.0);
        while power > 0.0 {
            power *= power;
            sigma += power * weight;
            weight *= 2.0;
        }
        size * size / (2.0 * std::f64::consts::LN_2) / (size * sigma + filled)
    }
}
