//! What a task costs on each engine.

pub mod spark;
