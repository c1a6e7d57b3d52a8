//! Graph partitioning in two levels, as P-Scheduler does it (Eskandari, Huang and Eyers 2016): the graph of executors
//! is cut into nodes, and each node's part into workers.
//!
//! Each cut is by greedy graph growing, the method with which METIS starts (Karypis and Kumar 1998).

use super::ledger::Ledger;
use crate::refusal::Refusal;
use crate::stream::assignment::Executor;
use crate::stream::deployment::{CPU, MEMORY};

/// An executor. A stream joins all its senders to all its receivers, so an edge is the product of two ends.
#[derive(Clone, Default)]
struct Vertex {
    /// Each as its stream, whether it receives, and its share.
    ends: Vec<(usize, usize, f64)>,
    /// Each as the other vertex and the bytes that were measured between them.
    edges: Vec<(usize, f64)>,
    weight: f64,
}

struct Graph {
    executors: Vec<Executor>,
    vertices: Vec<Vertex>,
    /// By stream.
    bytes_per_s: Vec<f64>,
}

pub fn schedule(ledger: &mut Ledger, t: usize) -> Result<(), Refusal> {
    let (deployment, graph) = (ledger.deployment, Graph::of(ledger, t));
    let heap = deployment.topologies[t].worker_heap_mb.unwrap_or(f64::INFINITY);
    let mut rest: Vec<usize> =
        (0..graph.executors.len()).filter(|&v| ledger.assignment.seat(graph.executors[v]).is_none()).collect();
    let mut nodes: Vec<usize> = (0..deployment.nodes.len()).filter(|&node| !ledger.is_closed[node]).collect();
    nodes.sort_by(|&a, &b| ledger.usable(b, CPU).total_cmp(&ledger.usable(a, CPU)));
    for node in nodes {
        let Some(&first) = rest.first() else { break };
        if ledger.slot_on(graph.executors[first], node).is_none() {
            continue;
        }
        let room: Vec<f64> = (0..deployment.resources.len()).map(|resource| ledger.usable(node, resource)).collect();
        let mut part = graph.grow(ledger, &mut rest, room.clone())?;
        let in_worker: Vec<f64> =
            room.iter().enumerate().map(|(r, &room)| if r == MEMORY { heap } else { room }).collect();
        loop {
            let worker = graph.grow(ledger, &mut part, in_worker.clone())?;
            let new = ledger.free_slots(node).next().filter(|_| ledger.spare_workers(t) > 0);
            for &vertex in &worker {
                match new.or_else(|| ledger.slot_on(graph.executors[vertex], node)) {
                    Some(slot) => ledger.seat(graph.executors[vertex], slot),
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
    fn of(ledger: &Ledger, t: usize) -> Self {
        let (topology, rates) = (&ledger.deployment.topologies[t], &ledger.judge.rates[t]);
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

    /// Takes a part out of `pool`: first the heaviest vertex, then always the one most attached to the part, while
    /// `room` lasts.
    fn grow(&self, ledger: &Ledger, pool: &mut Vec<usize>, mut room: Vec<f64>) -> Result<Vec<usize>, Refusal> {
        let (mut part, mut inside) = (Vec::new(), vec![[0.0; 2]; self.bytes_per_s.len()]);
        let mut measured = vec![0.0; self.vertices.len()];
        loop {
            ledger.judge.cancel.check()?;
            let merit = |v: usize| {
                let Vertex { ends, weight, .. } = &self.vertices[v];
                let attached = ends.iter().map(|&(s, side, share)| self.bytes_per_s[s] * share * inside[s][1 - side]);
                (measured[v] + attached.sum::<f64>(), *weight)
            };
            let fitting =
                pool.iter().enumerate().filter(|&(_, &v)| ledger.fit(&[self.executors[v]], |resource| room[resource]));
            let best =
                fitting.map(|(at, &v)| (merit(v), at)).reduce(|best, next| if next.0 > best.0 { next } else { best });
            let Some(vertex) = best.map(|(_, at)| pool.remove(at)) else { return Ok(part) };
            for (resource, room) in room.iter_mut().enumerate() {
                *room -= ledger.need(self.executors[vertex], resource);
            }
            self.vertices[vertex].ends.iter().for_each(|&(s, side, share)| inside[s][side] += share);
            self.vertices[vertex].edges.iter().for_each(|&(other, bytes)| measured[other] += bytes);
            part.push(vertex);
        }
    }
}
