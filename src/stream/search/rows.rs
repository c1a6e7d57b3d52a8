//! Executors that nothing tells apart form a row, so the search moves counts and not individuals.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::ports::{Channel, Port, exact, ports};
use crate::refusal::Refusal;
use crate::stream::assignment::{Assignment, Seat};
use crate::stream::deployment::MEMORY;
use crate::stream::judge::Judge;
use crate::stream::rates::Rates;
use crate::stream::shortage::least_workers;
use crate::stream::topology::{Demand, Stream, Topology};

/// Executors that need nothing still count.
const LEAST_SIZE: f64 = 1e-4;

pub struct Rows {
    pub rows: Vec<Row>,
    pub kinds: Vec<Kind>,
    /// By topology.
    pub groups: Vec<Group>,
}

#[derive(Clone, Default)]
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
    /// The same for the rows of a topology that must be in one place.
    pub party: Option<usize>,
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

/// The rows of one topology.
pub struct Group {
    pub rows: Range<usize>,
    /// By stream.
    pub channels: Vec<Channel>,
    /// By stream and side.
    pub ends: Vec<[Vec<usize>; 2]>,
    pub bytes_per_s: f64,
    /// The most ackers that a worker needs to hold.
    pub ackers_each: usize,
    /// A lower bound on the workers that the topology needs.
    pub min_workers: usize,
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
        let channels: Vec<Channel> = (0..topology.streams.len()).map(|s| Channel::of(topology, rates, s)).collect();
        let mut ports = ports(topology, rates, &channels);
        let acker = topology.streams.iter().find(|stream| stream.acks).map(|stream| stream.to);
        let mut is_paired: Vec<_> = topology.components.iter().map(|c| vec![false; c.parallelism]).collect();
        for stream in &topology.streams {
            for pair in &stream.pairs {
                (is_paired[stream.from][pair.sender], is_paired[stream.to][pair.receiver]) = (true, true);
            }
        }
        let mut row_of: Vec<Vec<usize>> = vec![Vec::new(); topology.components.len()];
        for (c, party) in parties(topology).into_iter().enumerate() {
            let names_it = |&rule: &usize| topology.rules[rule].components.binary_search(&c).is_ok();
            let rules = (0..topology.rules.len()).filter(names_it).collect();
            let blank = Row { topology: t, component: c, rules, party, is_acker: acker == Some(c), ..Row::default() };
            let mut alike = BTreeMap::new();
            for executor in 0..topology.components[c].parallelism {
                judge.cancel.check()?;
                let (home, ports) = (current.0[t][c][executor], std::mem::take(&mut ports[c][executor]));
                let kinds = kinds(topology, rates, c, executor, self.rows.len());
                let loads = kinds.iter().flat_map(|kind| kind.needs.iter().copied().chain([exact(kind.busy)]));
                let shares = ports.iter().flat_map(|port| [port.stream as f64, port.share]);
                let traits: Vec<u64> = loads.chain(shares).map(f64::to_bits).collect();
                let known = alike.entry((home, is_paired[c][executor].then_some(executor), traits));
                let row = *known.or_insert_with(|| self.add_row(Row { home, ports, ..blank.clone() }, kinds, mean));
                self.rows[row].executors.push(executor);
                row_of[c].push(row);
            }
        }
        let mut ends = vec![[Vec::new(), Vec::new()]; topology.streams.len()];
        for row in first..self.rows.len() {
            self.rows[row].ports.iter().for_each(|port| ends[port.stream][port.side].push(row));
        }
        let mut bytes_per_s = 0.0;
        for (stream, &bytes) in topology.streams.iter().zip(&rates.bytes_per_s) {
            bytes_per_s += if stream.pairs.is_empty() { bytes } else { self.add_pairs(stream, bytes, &row_of) };
        }
        let ackers = acker.map_or(0, |c| topology.components[c].parallelism);
        let min_workers = least_workers(deployment, t).min(topology.workers);
        let ackers_each = ackers.div_ceil(min_workers);
        self.groups.push(Group { rows: first..self.rows.len(), channels, ends, bytes_per_s, ackers_each, min_workers });
        Ok(())
    }

    /// Fills in what follows from the row's ports and kinds, and returns its number.
    fn add_row(&mut self, row: Row, kinds: Vec<Kind>, mean_node: &[f64]) -> usize {
        let size = |kind: &Kind| {
            let offered = kind.needs.iter().zip(mean_node).filter(|(_, mean)| **mean > 0.0);
            offered.map(|(need, mean)| need / mean).fold(LEAST_SIZE, f64::max)
        };
        self.rows.push(Row {
            kinds: self.kinds.len()..self.kinds.len() + kinds.len(),
            weight: row.ports.iter().map(Port::bytes_per_s).sum(),
            size: kinds.iter().map(size).fold(f64::INFINITY, f64::min),
            ..row
        });
        self.kinds.extend(kinds);
        self.rows.len() - 1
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

/// By component: the same number for all that `together` rules join, directly or through others.
fn parties(topology: &Topology) -> Vec<Option<usize>> {
    let mut parties = vec![None; topology.components.len()];
    for (number, rule) in topology.rules.iter().enumerate().filter(|(_, rule)| rule.demand == Demand::Together) {
        let joined: BTreeSet<usize> = rule.components.iter().filter_map(|&c| parties[c]).collect();
        parties.iter_mut().flatten().filter(|party| joined.contains(&**party)).for_each(|party| *party = number);
        rule.components.iter().for_each(|&c| parties[c] = Some(number));
    }
    parties
}
