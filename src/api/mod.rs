//! The wire types, and their conversion to and from the core's.

pub mod cluster;
pub mod estimate;
pub mod json;
pub mod observation;
pub mod plan;
mod scheduling;
mod scope;
pub mod table;
mod task;
pub mod workflow;
