//! Executors that nothing tells apart form a row, so the search moves counts and not individuals.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::refusal::Refusal;
use crate::stream::assignment::{Assignment, Seat};
use crate::stream::deployment::MEMORY;
use crate::stream::judge::Judge;
use crate::stream::rates::Rates;
use crate::stream::routing::CONGESTED;
use crate::stream::shortage::least_workers;
use crate::stream::topology::{Demand, Locality, Stream, Topology};

pub const SENDS: usize = 0;
pub const RECEIVES: usize = 1;

pub struct Rows {
    pub rows: Vec<Row>,
    pub kinds: Vec<Kind>,
    /// By topology.
    pub groups: Vec<Group>,
}

pub struct Row {
    pub topology: usize,
    pub component: usize,
    pub executors: Vec<usize>,
    /// Where they run now.
    pub home: Option<Seat>,
    /// One for each variant, the fastest first.
    pub kinds: Range<usize>,
    pub ports: Vec<Port>,
    /// Rows of one executor, with the bytes a second that were measured between that one and this one.
    pub partners: Vec<(usize, f64)>,
    /// The rules of its topology that name it.
    pub rules: Vec<usize>,
    /// The components that must be in one place with it, itself included.
    pub companions: Vec<usize>,
    pub is_acker: bool,
    /// The bytes a second that an executor sends and receives.
    pub weight: f64,
    /// An executor's largest share of any resource of a mean node.
    pub size: f64,
}

/// A row's executors as one of their variants.
pub struct Kind {
    pub row: usize,
    pub variant: usize,
    pub needs: Vec<f64>,
    /// An executor's utilisation at speed 1.
    pub busy: f64,
}

/// One end of a stream.
#[derive(Clone, Copy)]
pub struct Port {
    pub stream: usize,
    /// [`SENDS`] or [`RECEIVES`].
    pub side: usize,
    /// Of the stream, for each executor.
    pub share: f64,
    pub bytes_per_s: f64,
    pub locality: Locality,
    /// How many times their even share the receivers can carry.
    pub headroom: f64,
}

/// The rows of one topology.
pub struct Group {
    pub rows: Range<usize>,
    /// By stream and side.
    pub ends: Vec<[Vec<usize>; 2]>,
    pub bytes_per_s: f64,
    /// The most ackers that a worker needs to hold.
    pub ackers_each: usize,
}

impl Rows {
    pub fn new(judge: &Judge, current: &Assignment) -> Result<Self, Refusal> {
        let deployment = judge.deployment;
        let nodes = deployment.nodes.len().max(1) as f64;
        let mean = |resource: usize| deployment.nodes.iter().map(|node| node.capacity[resource]).sum::<f64>() / nodes;
        let mean_node: Vec<f64> = (0..deployment.resources.len()).map(mean).collect();
        let mut all = Self { rows: Vec::new(), kinds: Vec::new(), groups: Vec::new() };
        (0..deployment.topologies.len()).try_for_each(|t| all.add_topology(judge, t, current, &mean_node))?;
        Ok(all)
    }

    fn add_topology(&mut self, judge: &Judge, t: usize, current: &Assignment, mean: &[f64]) -> Result<(), Refusal> {
        let (deployment, topology, rates) = (judge.deployment, &judge.deployment.topologies[t], &judge.rates[t]);
        let first = self.rows.len();
        let mut ports = ports(topology, rates);
        let mut is_paired: Vec<_> = topology.components.iter().map(|c| vec![false; c.parallelism]).collect();
        for stream in &topology.streams {
            for pair in &stream.pairs {
                (is_paired[stream.from][pair.sender], is_paired[stream.to][pair.receiver]) = (true, true);
            }
        }
        let mut row_of: Vec<Vec<usize>> = vec![Vec::new(); topology.components.len()];
        for (c, component) in topology.components.iter().enumerate() {
            let mut alike = BTreeMap::new();
            for executor in 0..component.parallelism {
                judge.cancel.check()?;
                let (home, ports) = (current.0[t][c][executor], std::mem::take(&mut ports[c][executor]));
                let kinds = kinds(topology, rates, c, executor, self.rows.len());
                let loads = kinds.iter().flat_map(|kind| kind.needs.iter().copied().chain([exact(kind.busy)]));
                let shares = ports.iter().flat_map(|port| [port.stream as f64, port.share]);
                let traits: Vec<u64> = loads.chain(shares).map(f64::to_bits).collect();
                let row =
                    *alike.entry((home, is_paired[c][executor].then_some(executor), traits)).or_insert_with(|| {
                        self.add_row(topology, (t, c), home, ports, kinds, mean);
                        self.rows.len() - 1
                    });
                self.rows[row].executors.push(executor);
                row_of[c].push(row);
            }
        }
        let mut ends = vec![[Vec::new(), Vec::new()]; topology.streams.len()];
        for row in first..self.rows.len() {
            self.rows[row].ports.iter().for_each(|port| ends[port.stream][port.side].push(row));
        }
        let mut bytes_per_s = 0.0;
        for (stream, carried) in topology.streams.iter().zip(&rates.carried) {
            let bytes = carried * stream.tuple_bytes;
            bytes_per_s += if stream.pairs.is_empty() { bytes } else { self.add_pairs(stream, bytes, &row_of) };
        }
        let ackers = topology.streams.iter().find(|s| s.acks).map_or(0, |s| topology.components[s.to].parallelism);
        let ackers_each = ackers.div_ceil(least_workers(deployment, t).min(topology.workers));
        self.groups.push(Group { rows: first..self.rows.len(), ends, bytes_per_s, ackers_each });
        Ok(())
    }

    fn add_row(
        &mut self,
        topology: &Topology,
        (t, c): (usize, usize),
        home: Option<Seat>,
        ports: Vec<Port>,
        kinds: Vec<Kind>,
        mean_node: &[f64],
    ) {
        // Executors that need nothing still count.
        const LEAST_SIZE: f64 = 1e-4;
        let shares = |kind: &Kind| {
            let offered = kind.needs.iter().zip(mean_node).filter(|(_, mean)| **mean > 0.0);
            offered.map(|(need, mean)| need / mean).fold(LEAST_SIZE, f64::max)
        };
        let rules: Vec<usize> =
            (0..topology.rules.len()).filter(|&r| topology.rules[r].components.contains(&c)).collect();
        self.rows.push(Row {
            topology: t,
            component: c,
            executors: Vec::new(),
            home,
            kinds: self.kinds.len()..self.kinds.len() + kinds.len(),
            partners: Vec::new(),
            companions: if rules.is_empty() { Vec::new() } else { companions(topology, c) },
            rules,
            is_acker: topology.streams.iter().any(|stream| stream.acks && stream.to == c),
            weight: ports.iter().map(|port| port.share * port.bytes_per_s).sum(),
            size: kinds.iter().map(shares).fold(f64::INFINITY, f64::min),
            ports,
        });
        self.kinds.extend(kinds);
    }

    /// Returns the bytes that could cross: an executor's tuples to itself never do.
    fn add_pairs(&mut self, stream: &Stream, bytes_per_s: f64, row_of: &[Vec<usize>]) -> f64 {
        let mut crossing = 0.0;
        for pair in &stream.pairs {
            let (a, b) = (row_of[stream.from][pair.sender], row_of[stream.to][pair.receiver]);
            for (row, partner) in [(a, b), (b, a)].into_iter().filter(|_| a != b) {
                self.rows[row].partners.push((partner, bytes_per_s * pair.share));
                self.rows[row].weight += bytes_per_s * pair.share;
                crossing += bytes_per_s * pair.share / 2.0;
            }
        }
        crossing
    }

    /// The kind in which a row runs now.
    pub fn home_kind(&self, row: usize) -> Option<usize> {
        let home = self.rows[row].home?;
        self.rows[row].kinds.clone().find(|&kind| self.kinds[kind].variant == home.variant)
    }

    pub fn row_of(&self, kind: usize) -> &Row {
        &self.rows[self.kinds[kind].row]
    }

    pub fn memory(&self, kind: usize) -> f64 {
        self.kinds[kind].needs[MEMORY]
    }
}

fn kinds(topology: &Topology, rates: &Rates, c: usize, executor: usize, row: usize) -> Vec<Kind> {
    let component = &topology.components[c];
    let kinds = component.variants.iter().enumerate().map(|(variant, declared)| Kind {
        row,
        variant,
        needs: (0..declared.needs.len()).map(|resource| component.need(executor, variant, resource)).collect(),
        busy: rates.handled[c] * rates.shares[c][executor] * component.service_ms(executor, variant) / 1000.0,
    });
    let mut kinds: Vec<Kind> = kinds.collect();
    kinds.sort_by(|a, b| a.busy.total_cmp(&b.busy));
    kinds
}

/// By component and executor, for the streams that carry something and were not measured pair by pair.
fn ports(topology: &Topology, rates: &Rates) -> Vec<Vec<Vec<Port>>> {
    let mut ports: Vec<_> = topology.components.iter().map(|c| vec![Vec::new(); c.parallelism]).collect();
    for (s, stream) in topology.streams.iter().enumerate() {
        let (bytes_per_s, locality) = (rates.carried[s] * stream.tuple_bytes, topology.locality(stream));
        if bytes_per_s == 0.0 || !stream.pairs.is_empty() {
            continue;
        }
        let receiver = &topology.components[stream.to];
        let service_ms = receiver.variants.iter().map(|variant| variant.service_ms).fold(0.0, f64::max);
        let headroom = CONGESTED / (rates.handled[stream.to] * service_ms / 1000.0 / receiver.parallelism as f64);
        let headroom = if locality == Locality::Worker { f64::INFINITY } else { headroom };
        let (sending, spread) =
            (rates.sending(topology, stream.from, &rates.shares[stream.from]), topology.spread(stream));
        for (side, c, shares) in [(SENDS, stream.from, &sending), (RECEIVES, stream.to, &spread)] {
            for (executor, &share) in shares.iter().enumerate().filter(|(_, share)| exact(**share) > 0.0) {
                ports[c][executor].push(Port { stream: s, side, share: exact(share), bytes_per_s, locality, headroom });
            }
        }
    }
    ports
}

/// Rounds a share so that sums of such shares have no error, and return to exactly 0.
fn exact(share: f64) -> f64 {
    const GRAIN: f64 = (1_u64 << 48) as f64;
    (share * GRAIN).round() / GRAIN
}

/// Those that `together` rules join to a component, directly or through others.
fn companions(topology: &Topology, component: usize) -> Vec<usize> {
    let mut unused: Vec<_> = topology.rules.iter().filter(|rule| rule.demand == Demand::Together).collect();
    let mut found: Vec<usize> = Vec::new();
    while let Some(at) =
        unused.iter().position(|rule| rule.components.iter().any(|c| *c == component || found.binary_search(c).is_ok()))
    {
        found.extend(&unused.swap_remove(at).components);
        found.sort_unstable();
        found.dedup();
    }
    found
}
