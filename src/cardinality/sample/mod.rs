//! Runs operators on the tables' samples.

mod evaluate;
mod groups;
mod join;
mod matching;
mod measurement;
mod row_sample;
mod synthetic_join;

pub use groups::Groups;
pub use join::SampleJoin;
pub use measurement::{Measurement, Prior};
pub use row_sample::{MAX_PARTIAL_RATE, MAX_ROWS, RowSample, best};
pub use synthetic_join::SyntheticJoin;

/// A pseudo-random number from 0 to 1 that depends only on its arguments.
fn chance(salt: u64, item: u64) -> f64 {
    (mix(mix(salt) ^ item) >> 11) as f64 / (1u64 << 53) as f64
}

/// The finaliser of SplitMix64.
fn mix(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
