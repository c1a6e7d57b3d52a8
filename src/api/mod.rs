//! The wire types, and their conversion to and from the core's.

pub mod cluster;
pub mod estimate;
pub mod json;
pub mod observation;
pub mod page;
pub mod plan;
pub mod problem;
mod scheduling;
mod scope;
pub mod stored;
pub mod table;
mod task;
pub mod upload;
pub mod workflow;
