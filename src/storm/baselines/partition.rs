//! Graph partitioning in two levels, as P-Scheduler does it (Eskandari, Huang and Eyers 2016): the graph of executors
//! is cut into nodes, and each node's part into workers.
//!
//! Each cut is by greedy graph growing, the method with which METIS starts (Karypis and Kumar 1998).

use super::cluster_state::ClusterState;
use crate::storm::assignment::Executor;
use crate::storm::deployment::{CPU, MEMORY};
use crate::types::refusal::Refusal;

/// An executor. A stream joins all its senders to all its receivers, so an edge is the product of two ends.
#[derive(Clone, Default)]
struct Vertex {
    /// The stream, the side (1 if it receives) and the share of each of its stream ends.
    ends: Vec<(usize, usize, f64)>,
    /// The other vertex and the bytes a second of each measured edge.
    edges: Vec<(usize, f64)>,
    weight: f64,
}

struct Graph {
    executors: Vec<Executor>,
    vertices: Vec<Vertex>,
    /// The traffic of each stream.
    bytes_per_s: Vec<f64>,
}

pub fn schedule(cluster: &mut ClusterState, t: usize) -> Result<(), Refusal> {
    let (deployment, graph) = (cluster.deployment, Graph::of(cluster, t));
    let heap = deployment.topologies[t].worker_heap_mb.unwrap_or(f64::INFINITY);
    let mut rest: Vec<usize> =
        (0..graph.executors.len()).filter(|&v| cluster.assignment.location(graph.executors[v]).is_none()).collect();
    let mut nodes: Vec<usize> = (0..deployment.nodes.len()).filter(|&node| !cluster.is_closed[node]).collect();
    nodes.sort_by(|&a, &b| cluster.usable(b, CPU).total_cmp(&cluster.usable(a, CPU)));
    for node in nodes {
        let Some(&first) = rest.first() else { break };
        if cluster.slot_on(graph.executors[first], node).is_none() {
            continue;
        }
        let room: Vec<f64> = (0..deployment.resources.len()).map(|resource| cluster.usable(node, resource)).collect();
        let mut part = graph.grow(cluster, &mut rest, room.clone())?;
        let in_worker: Vec<f64> =
            room.iter().enumerate().map(|(r, &room)| if r == MEMORY { heap } else { room }).collect();
        loop {
            let worker = graph.grow(cluster, &mut part, in_worker.clone())?;
            let new = cluster.free_slots(node).next().filter(|_| cluster.spare_workers(t) > 0);
            for &vertex in &worker {
                match new.or_else(|| cluster.slot_on(graph.executors[vertex], node)) {
                    Some(slot) => cluster.assign(graph.executors[vertex], slot),
                    None => rest.push(vertex),
                }
            }
            if worker.is_empty() {
                break;
            }
        }
        rest.extend(part);
    }
    Ok(())
}

impl Graph {
    fn of(cluster: &ClusterState, t: usize) -> Self {
        let (topology, rates) = (&cluster.deployment.topologies[t], &cluster.judge.rates[t]);
        let executors: Vec<_> =
            topology.executors().map(|(component, index)| Executor { topology: t, component, index }).collect();
        let first = |c: usize| executors.partition_point(|executor| executor.component < c);
        let bytes_per_s = rates.bytes_per_s.clone();
        let mut vertices = vec![Vertex::default(); executors.len()];
        for (s, stream) in topology.streams.iter().enumerate() {
            let (from, to) = (first(stream.from), first(stream.to));
            for pair in &stream.pairs {
                let (a, b, bytes) = (from + pair.sender, to + pair.receiver, bytes_per_s[s] * pair.share);
                for (vertex, other) in [(a, b), (b, a)] {
                    vertices[vertex].edges.push((other, bytes));
                    vertices[vertex].weight += bytes;
                }
            }
            let sides = [from, to].into_iter().zip(rates.ends(topology, stream));
            for (side, (first, shares)) in sides.enumerate().filter(|_| stream.pairs.is_empty()) {
                for (vertex, share) in vertices[first..].iter_mut().zip(shares) {
                    vertex.ends.push((s, side, share));
                    vertex.weight += bytes_per_s[s] * share;
                }
            }
        }
        Self { executors, vertices, bytes_per_s }
    }

    /// Grows one part from `pool`: it starts with the heaviest vertex, and adds the one with the most traffic to the
    /// part for as long as `room` lasts.
    fn grow(&self, cluster: &ClusterState, pool: &mut Vec<usize>, mut room: Vec<f64>) -> Result<Vec<usize>, Refusal> {
        let (mut part, mut inside) = (Vec::new(), vec![[0.0; 2]; self.bytes_per_s.len()]);
        let mut measured = vec![0.0; self.vertices.len()];
        loop {
            cluster.judge.cancel.check()?;
            let merit = |v: usize| {
                let Vertex { ends, weight, .. } = &self.vertices[v];
                let attached = ends.iter().map(|&(s, side, share)| self.bytes_per_s[s] * share * inside[s][1 - side]);
                (measured[v] + attached.sum::<f64>(), *weight)
            };
            let fitting =
                pool.iter().enumerate().filter(|&(_, &v)| cluster.fit(&[self.executors[v]], |resource| room[resource]));
            let best =
                fitting.map(|(at, &v)| (merit(v), at)).reduce(|best, next| if next.0 > best.0 { next } else { best });
            let Some(vertex) = best.map(|(_, at)| pool.remove(at)) else { return Ok(part) };
            for (resource, room) in room.iter_mut().enumerate() {
                *room -= cluster.need(self.executors[vertex], resource);
            }
            self.vertices[vertex].ends.iter().for_each(|&(s, side, share)| inside[s][side] += share);
            self.vertices[vertex].edges.iter().for_each(|&(other, bytes)| measured[other] += bytes);
            part.push(vertex);
        }
    }
}
