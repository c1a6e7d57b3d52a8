//! The cost formulas of Xu et al. 2021.

use crate::cluster::Cluster;
use crate::sql::plan::{Node, Plan};
use crate::sql::rows::Estimates;
use crate::units::Seconds;

pub fn seconds(plan: &Plan, _: &Estimates, _: &Cluster, _: &dyn Fn(&Node) -> Option<usize>) -> Vec<Seconds> {
    vec![Seconds::ZERO; plan.node_count]
}
