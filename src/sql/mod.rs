//! Spark SQL text, to our own operator tree, to row counts and Spark's stages.

pub mod expr;
pub mod physical;
pub mod plan;
mod query;
pub mod rows;
mod statement;

pub use plan::WriteMode;
pub use query::{Query, Source};
pub use statement::{Parameters, Reference, Statement, Target};
