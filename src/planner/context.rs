//! What the service, or the command line, gives the planner beside a request.

use chrono::{DateTime, Utc};

use super::analysis::CardinalityCache;
use crate::cluster::Cluster;
use crate::feedback::Feedback;
use crate::stats::Catalog;
use crate::types::cancel::Cancel;
use crate::types::limits::Limits;

/// Everything outside the request that an answer depends on.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub catalog: &'a Catalog,
    pub cluster: &'a Cluster,
    pub feedback: &'a Feedback,
    pub now: DateTime<Utc>,
    pub limits: Limits,
    /// It saves work, and changes no answer.
    pub cache: Option<&'a CardinalityCache>,
    pub cancel: &'a Cancel,
}
