//! Spark SQL text, to our own operator tree, to row counts and Spark's stages.

mod bind;
mod eval;
pub mod expr;
mod fingerprint;
mod limits;
mod optimize;
mod parse;
pub mod physical;
pub mod plan;
mod query;
pub mod rows;
mod simplify;
mod statement;

pub use bind::UNKNOWN_COLUMNS;
pub use fingerprint::fingerprint;
pub use parse::SparkDialect;
pub use plan::WriteMode;
pub use query::{Query, Source};
pub use statement::{Parameters, Reference, Statement, Target};
