//! The order in which the resource-aware strategy tries nodes (`NodeSorterHostProximity`).

use crate::stream::assignment::Executor;
use crate::stream::baselines::ledger::Ledger;
use crate::stream::deployment::MEMORY;

/// Racks are ranked at once. The hosts of a rack are ranked when it is first reached, with what is free by then.
pub struct Ranking<'a> {
    racks: Vec<&'a [usize]>,
    nodes: Vec<usize>,
    racks_reached: usize,
    executor: Executor,
    /// By node: the executors that the topology had there.
    counts: Vec<usize>,
}

/// A rack or a host.
struct Candidate<'n, 'a> {
    name: &'n str,
    nodes: &'a [usize],
}

impl<'a> Ranking<'a> {
    /// `racks` has the nodes of each rack.
    pub fn new(ledger: &Ledger, racks: &'a [Vec<usize>], executor: Executor, counts: &[usize]) -> Self {
        let mut ranking =
            Self { racks: Vec::new(), nodes: Vec::new(), racks_reached: 0, executor, counts: counts.to_vec() };
        let racks = ledger.deployment.racks.iter().zip(racks).map(|(name, nodes)| Candidate { name, nodes });
        ranking.racks = ranking.rank(ledger, racks.collect());
        ranking
    }

    pub fn get(&mut self, ledger: &Ledger, position: usize) -> Option<usize> {
        while position >= self.nodes.len() {
            let rack = *self.racks.get(self.racks_reached)?;
            self.racks_reached += 1;
            let hosts = rack.chunks(1).map(|nodes| Candidate { name: &ledger.deployment.nodes[nodes[0]].id, nodes });
            let ranked = self.rank(ledger, hosts.collect());
            self.nodes.extend(ranked.into_iter().flatten());
        }
        Some(self.nodes[position])
    }

    /// Most executors of this topology, then the highest mean share of what is free, the highest least share, the name.
    /// A named resource that the executor does not need counts against its holder.
    fn rank(&self, ledger: &Ledger, candidates: Vec<Candidate<'_, 'a>>) -> Vec<&'a [usize]> {
        let free = |candidate: &Candidate, resource| -> f64 {
            candidate.nodes.iter().map(|&node| ledger.free(node, resource).max(0.0)).sum()
        };
        let overall = |resource| (resource, candidates.iter().map(|candidate| free(candidate, resource)).sum::<f64>());
        let overall: Vec<_> =
            (0..ledger.deployment.resources.len()).map(overall).filter(|(_, all)| *all > 0.0).collect();
        let keyed = candidates.iter().map(|candidate| {
            let shares = overall.iter().map(|&(resource, all)| {
                let is_wasted = resource > MEMORY && ledger.need(self.executor, resource) == 0.0;
                free(candidate, resource) / if is_wasted { -all } else { all }
            });
            let count: usize = candidate.nodes.iter().map(|&node| self.counts[node]).sum();
            let mean = shares.clone().sum::<f64>() * 100.0 / overall.len().max(1) as f64;
            ((count, mean, shares.fold(1.0, f64::min)), candidate)
        });
        let mut keyed: Vec<_> = keyed.collect();
        keyed.sort_by(|(a_key, a), (b_key, b)| {
            let by_name = || a.name.encode_utf16().cmp(b.name.encode_utf16());
            b_key.partial_cmp(a_key).filter(|order| order.is_ne()).unwrap_or_else(by_name)
        });
        keyed.into_iter().map(|(_, candidate)| candidate.nodes).collect()
    }
}
