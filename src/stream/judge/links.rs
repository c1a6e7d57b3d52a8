//! The traffic between each pair of nodes.

use std::collections::{BTreeMap, BTreeSet};

use super::Judge;
use crate::refusal::Refusal;
use crate::stream::assignment::{Assignment, Seat};
use crate::stream::routing::{Part, Routing};

/// The pairs are quadratic in the nodes, and nobody draws more than this.
const MOST_NODES: usize = 500;
const MOST_LINKS: usize = 500;

impl Judge<'_> {
    /// Each as its sender, its receiver and its bytes a second; the busiest first.
    pub fn busiest_links(&self, assignment: &Assignment) -> Result<Vec<(usize, usize, f64)>, Refusal> {
        let nodes = Vec::from_iter(assignment.seats().map(|(_, seat)| seat.node).collect::<BTreeSet<_>>());
        if nodes.len() > MOST_NODES {
            return Ok(Vec::new());
        }
        let by_node = |parts: &[Part], seats: &[Seat]| {
            let mut shares: BTreeMap<usize, f64> = BTreeMap::new();
            for &(executor, share) in parts {
                *shares.entry(nodes.partition_point(|&node| node < seats[executor].node)).or_default() += share;
            }
            shares
        };
        let mut bytes = vec![0.0; nodes.len() * nodes.len()];
        for (t, topology) in self.deployment.topologies.iter().enumerate() {
            let Some(layout) = assignment.layout(t) else { continue };
            let routing = Routing::of(self.deployment, topology, &self.rates[t], &layout);
            for (s, stream) in topology.streams.iter().enumerate() {
                self.cancel.check()?;
                let all = self.rates[t].bytes_per_s[s];
                for pool in &routing.pools[s] {
                    let receivers = by_node(&pool.receivers, &layout[stream.to]);
                    for (from, sent) in by_node(&pool.senders, &layout[stream.from]) {
                        receivers.iter().for_each(|(to, share)| bytes[from * nodes.len() + to] += all * sent * share);
                    }
                }
            }
        }
        let links =
            bytes.into_iter().enumerate().map(|(at, bytes)| (nodes[at / nodes.len()], nodes[at % nodes.len()], bytes));
        let mut links: Vec<_> = links.filter(|&(from, to, bytes)| from != to && bytes > 0.0).collect();
        links.sort_by(|a, b| b.2.total_cmp(&a.2));
        links.truncate(MOST_LINKS);
        Ok(links)
    }
}
