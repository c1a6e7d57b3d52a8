//! The wire types, and their conversion to and from the core's.

pub mod cluster;
pub mod json;
pub mod table;
