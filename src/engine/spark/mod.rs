//! Spark SQL.

pub mod physical;
