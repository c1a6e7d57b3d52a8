//! Running operators on the rows kept from tables.

mod draw;
mod evaluate;
mod groups;
mod matching;
mod measure;
mod pairing;
mod stand_in;

pub use draw::{Draw, MOST_ROWS, NEARLY_WHOLE, best};
pub use groups::Groups;
pub use measure::Measure;
pub use pairing::Pairing;
pub use stand_in::StandIn;

/// A number from 0 to 1 that depends on its arguments alone.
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
