//! The plan that Spark would run.

mod joins;
mod sizes;

pub use joins::{JoinStrategy, Joins};
