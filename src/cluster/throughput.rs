//! What one process gets from a disk or a network while others use it too.

use crate::types::refusal::Refusal;
use crate::types::units::BytesPerSecond;

/// Throughput for each process, by the number of processes at work.
#[derive(Clone, Debug, PartialEq)]
pub struct Throughput {
    /// Never empty, by rising parallelism.
    points: Vec<(u32, BytesPerSecond)>,
}

impl Throughput {
    pub(super) fn flat(rate: BytesPerSecond) -> Self {
        Self { points: vec![(1, rate)] }
    }

    /// From measured points, in any order. A single point holds for every parallelism.
    pub fn new(mut points: Vec<(u32, BytesPerSecond)>) -> Result<Self, Refusal> {
        let wrong = |message: &str| Err(Refusal::wrong("invalid_value", message));
        points.sort_by_key(|(parallelism, _)| *parallelism);
        if points.is_empty() {
            return wrong("a throughput curve needs at least one point");
        }
        if points.iter().any(|(parallelism, rate)| *parallelism == 0 || rate.0 < 1.0) {
            return wrong("a throughput needs at least 1 byte a second, at a parallelism of at least 1");
        }
        if points.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return wrong("a throughput curve gives the same parallelism twice");
        }
        Ok(Self { points })
    }

    pub fn points(&self) -> &[(u32, BytesPerSecond)] {
        &self.points
    }

    /// Linear between the points, and level beyond them.
    pub fn at(&self, parallelism: f64) -> BytesPerSecond {
        let next = self.points.partition_point(|(known, _)| f64::from(*known) < parallelism);
        let (from, from_rate) = self.points[next.saturating_sub(1)];
        match self.points.get(next) {
            Some(&(to, to_rate)) if to > from => {
                from_rate + (to_rate - from_rate) * ((parallelism - f64::from(from)) / f64::from(to - from))
            }
            _ => from_rate,
        }
    }
}
