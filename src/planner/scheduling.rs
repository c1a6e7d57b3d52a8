//! What a request asks of the scheduler.

use std::collections::BTreeSet;

use crate::schedule::{Effort, Goal, Parallel};
use crate::types::units::{Bytes, BytesPerSecond};

pub enum Scheduling {
    /// One task after another.
    Sequential {
        orderer: Orderer,
        goal: Goal,
        effort: Effort,
        bandwidth: Option<BytesPerSecond>,
        spill_rate: Option<BytesPerSecond>,
    },
    /// Side by side, for the earliest finish.
    Parallel { scheduler: Parallel, resources: Vec<Resource>, effort: Effort, bandwidth: Option<BytesPerSecond> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Orderer {
    Search,
    Kahn,
    PlatformFirst,
}

pub struct Resource {
    pub id: String,
    /// Above 0.
    pub speed: f64,
    /// `None` for all.
    pub platforms: Option<Vec<String>>,
    pub pool: Option<String>,
}

impl Scheduling {
    /// None for a sequential plan.
    pub fn resources(&self) -> &[Resource] {
        match self {
            Self::Sequential { .. } => &[],
            Self::Parallel { resources, .. } => resources,
        }
    }

    pub fn memory_limit(&self) -> Option<Bytes> {
        match self {
            Self::Sequential { goal, .. } => goal.memory_limit,
            Self::Parallel { .. } => None,
        }
    }

    pub(super) fn effort(&self) -> Effort {
        let (Self::Sequential { effort, .. } | Self::Parallel { effort, .. }) = self;
        *effort
    }

    pub(super) fn bandwidth(&self) -> Option<BytesPerSecond> {
        let (Self::Sequential { bandwidth, .. } | Self::Parallel { bandwidth, .. }) = self;
        *bandwidth
    }

    pub(super) fn spill_rate(&self) -> Option<BytesPerSecond> {
        match self {
            Self::Sequential { spill_rate, .. } => *spill_rate,
            Self::Parallel { .. } => None,
        }
    }

    /// Tells whether anything can run a platform's tasks.
    pub(super) fn served(&self) -> impl Fn(&str) -> bool {
        let resources = self.resources();
        let serves_all = resources.is_empty() || resources.iter().any(|resource| resource.platforms.is_none());
        let named: BTreeSet<&str> =
            resources.iter().flat_map(|resource| resource.platforms.iter().flatten()).map(String::as_str).collect();
        move |platform| serves_all || named.contains(platform)
    }
}
