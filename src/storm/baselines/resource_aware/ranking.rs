//! The order in which the resource-aware strategy tries nodes (`NodeSorterHostProximity`).

use crate::storm::assignment::Executor;
use crate::storm::baselines::cluster_state::ClusterState;
use crate::storm::deployment::MEMORY;

/// Racks are ranked up front. As in Storm, a rack's hosts are ranked only when it is reached, by what is free then.
pub struct Ranking<'a> {
    racks: Vec<&'a [usize]>,
    nodes: Vec<usize>,
    racks_reached: usize,
    executor: Executor,
    /// The topology's executors on each node when the ranking was made.
    counts: Vec<usize>,
}

/// A rack or a host.
struct Candidate<'n, 'a> {
    name: &'n str,
    nodes: &'a [usize],
}

impl<'a> Ranking<'a> {
    /// `racks` has the nodes of each rack.
    pub fn new(cluster: &ClusterState, racks: &'a [Vec<usize>], executor: Executor, counts: &[usize]) -> Self {
        let mut ranking =
            Self { racks: Vec::new(), nodes: Vec::new(), racks_reached: 0, executor, counts: counts.to_vec() };
        let racks = cluster.deployment.racks.iter().zip(racks).map(|(name, nodes)| Candidate { name, nodes });
        ranking.racks = ranking.rank(cluster, racks.collect());
        ranking
    }

    pub fn get(&mut self, cluster: &ClusterState, position: usize) -> Option<usize> {
        while position >= self.nodes.len() {
            let rack = *self.racks.get(self.racks_reached)?;
            self.racks_reached += 1;
            let hosts = rack.chunks(1).map(|nodes| Candidate { name: &cluster.deployment.nodes[nodes[0]].id, nodes });
            let ranked = self.rank(cluster, hosts.collect());
            self.nodes.extend(ranked.into_iter().flatten());
        }
        Some(self.nodes[position])
    }

    /// Sorts by most executors of this topology, then the highest mean share of free resources, the highest minimum
    /// share, and the name. Having a named resource that the executor does not need counts against a candidate.
    fn rank(&self, cluster: &ClusterState, candidates: Vec<Candidate<'_, 'a>>) -> Vec<&'a [usize]> {
        let free = |candidate: &Candidate, resource| -> f64 {
            candidate.nodes.iter().map(|&node| cluster.free(node, resource).max(0.0)).sum()
        };
        let overall = |resource| (resource, candidates.iter().map(|candidate| free(candidate, resource)).sum::<f64>());
        let overall: Vec<_> =
            (0..cluster.deployment.resources.len()).map(overall).filter(|(_, all)| *all > 0.0).collect();
        let keyed = candidates.iter().map(|candidate| {
            let shares = overall.iter().map(|&(resource, all)| {
                let is_wasted = resource > MEMORY && cluster.need(self.executor, resource) == 0.0;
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
