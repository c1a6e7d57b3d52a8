//! Reasoning from each column's own distribution (Xu et al. 2021, section 2.2.1).

mod calls;
mod constraint;
mod derived;
mod distribution;
mod histogram;
mod items;
mod mixture;
mod selectivity;
mod shares;

pub use constraint::Constraint;
pub use distribution::{Distribution, Lineage, left_after};
pub use items::length_of;
pub use selectivity::{Factor, Reasoner};
