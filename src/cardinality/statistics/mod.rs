//! Estimates from each column's own distribution (Xu et al. 2021, section 2.2.1).

mod arrays;
mod axis;
mod band;
mod calendar;
mod calls;
mod column_selectivity;
mod constraint;
mod derived;
mod distribution;
mod histogram;
mod selectivity;
mod union;

pub use arrays::length_of;
pub use calendar::Calendar;
pub use constraint::Constraint;
pub use distribution::{Distribution, distinct_after_filter};
pub use selectivity::{ExprEstimator, Factor};
