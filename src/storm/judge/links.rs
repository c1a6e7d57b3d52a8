//! The traffic between each pair of nodes.

use std::collections::{BTreeMap, BTreeSet};

use super::{Judge, SteadyState};
use crate::storm::assignment::{Assignment, Location};
use crate::storm::routing::{Part, Routing};
use crate::types::refusal::Refusal;

/// The number of node pairs grows quadratically, and larger graphs cannot be drawn anyway.
const MAX_NODES: usize = 500;
const MAX_LINKS: usize = 500;

impl Judge<'_> {
    /// Lists the sending node, the receiving node and the bytes a second of the busiest links, in descending order.
    pub fn busiest_links(&self, assignment: &Assignment) -> Result<Vec<(usize, usize, f64)>, Refusal> {
        let nodes = Vec::from_iter(assignment.locations().map(|(_, location)| location.node).collect::<BTreeSet<_>>());
        if nodes.len() > MAX_NODES {
            return Ok(Vec::new());
        }
        let by_node = |parts: &[Part], locations: &[Location]| {
            let mut shares: BTreeMap<usize, f64> = BTreeMap::new();
            for &(executor, share) in parts {
                *shares.entry(nodes.partition_point(|&node| node < locations[executor].node)).or_default() += share;
            }
            shares
        };
        let mut bytes = vec![0.0; nodes.len() * nodes.len()];
        for (t, topology) in self.deployment.topologies.iter().enumerate() {
            let Some(layout) = assignment.layout(t) else { continue };
            let widening = SteadyState::of(self, t, &layout, |_| 1.0).widening;
            let routing = Routing::of(self.deployment, topology, &self.rates[t], &layout, widening);
            for (s, stream) in topology.streams.iter().enumerate() {
                self.cancel.check()?;
                let all = self.rates[t].bytes_per_s[s];
                for fanout in &routing.fanouts[s] {
                    let receivers = by_node(&fanout.receivers, &layout[stream.to]);
                    for (from, sent) in by_node(&fanout.senders, &layout[stream.from]) {
                        receivers.iter().for_each(|(to, share)| bytes[from * nodes.len() + to] += all * sent * share);
                    }
                }
            }
        }
        let links =
            bytes.into_iter().enumerate().map(|(at, bytes)| (nodes[at / nodes.len()], nodes[at % nodes.len()], bytes));
        let mut links: Vec<_> = links.filter(|&(from, to, bytes)| from != to && bytes > 0.0).collect();
        links.sort_by(|a, b| b.2.total_cmp(&a.2));
        links.truncate(MAX_LINKS);
        Ok(links)
    }
}
