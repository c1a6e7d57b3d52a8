//! Groups of interchangeable executors, so that the search moves counts and not individuals.
//!
//! For example, a new bolt with 100 executors behind a shuffle is one group. Behind a `global` grouping it is two,
//! because executor 0 gets all the input. If it already runs in 4 workers, each worker's executors form a group,
//! because leaving them where they are is free.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, Range};

use super::endpoints::{Channel, Endpoint, endpoints, quantized};
use crate::storm::assignment::{Assignment, Location};
use crate::storm::deployment::MEMORY;
use crate::storm::judge::Judge;
use crate::storm::rates::Rates;
use crate::storm::shortage::min_workers;
use crate::storm::topology::{Constraint, Stream, Topology};
use crate::types::refusal::Refusal;

/// The size of an executor that needs no resources. It is above 0, so that leaving it unplaced has a cost.
const MIN_SIZE: f64 = 1e-4;

pub struct Groups {
    pub all: Vec<Group>,
    pub profiles: Vec<Profile>,
    pub topologies: Vec<TopologyGroups>,
}

#[derive(Clone, Default)]
pub struct Group {
    pub topology: usize,
    pub component: usize,
    pub executors: Vec<usize>,
    /// Where the executors run now, if they do.
    pub home: Option<Location>,
    /// One profile for each variant, the fastest first.
    pub profiles: Range<usize>,
    pub endpoints: Vec<Endpoint>,
    /// The groups that it was measured to talk to, with the bytes a second. Such groups have one executor each.
    pub partners: Vec<(usize, f64)>,
    /// The indexes of the topology's rules that name its component.
    pub rules: Vec<usize>,
    /// Groups that `together` rules tie to one place have the same number here.
    pub colocation: Option<usize>,
    pub is_acker: bool,
    /// The bytes a second that one executor sends and receives.
    pub weight: f64,
    /// The largest share of any resource of an average node that one executor takes.
    pub size: f64,
}

/// The resource profile of a group's executors when they run as one variant.
pub struct Profile {
    pub group: usize,
    pub variant: usize,
    pub needs: Vec<f64>,
    /// An executor's utilisation on a node of speed 1.
    pub busy: f64,
}

pub struct TopologyGroups {
    pub groups: Range<usize>,
    /// One channel for each stream.
    pub channels: Vec<Channel>,
    /// The groups at each stream's sending and receiving end.
    pub ends: Vec<[Vec<usize>; 2]>,
    pub bytes_per_s: f64,
    /// A worker's fair share of the ackers, rounded up.
    pub ackers_per_worker: usize,
    /// A lower bound on the workers that the topology needs.
    pub min_workers: usize,
}

impl Index<usize> for Groups {
    type Output = Group;

    fn index(&self, group: usize) -> &Group {
        &self.all[group]
    }
}

impl Groups {
    pub fn new(judge: &Judge, current: &Assignment) -> Result<Self, Refusal> {
        let deployment = judge.deployment;
        let nodes = deployment.nodes.len().max(1) as f64;
        let mean = |resource: usize| deployment.nodes.iter().map(|node| node.capacity[resource]).sum::<f64>() / nodes;
        let mean_node: Vec<f64> = (0..deployment.resources.len()).map(mean).collect();
        let mut groups = Self { all: Vec::new(), profiles: Vec::new(), topologies: Vec::new() };
        (0..deployment.topologies.len()).try_for_each(|t| groups.add_topology(judge, t, current, &mean_node))?;
        Ok(groups)
    }

    fn add_topology(&mut self, judge: &Judge, t: usize, current: &Assignment, mean: &[f64]) -> Result<(), Refusal> {
        let (deployment, topology, rates) = (judge.deployment, &judge.deployment.topologies[t], &judge.rates[t]);
        let first = self.all.len();
        let channels: Vec<Channel> = (0..topology.streams.len()).map(|s| Channel::of(topology, rates, s)).collect();
        let mut endpoints = endpoints(topology, rates, &channels);
        let acker = topology.streams.iter().find(|stream| stream.acks).map(|stream| stream.to);
        let mut is_paired: Vec<_> = topology.components.iter().map(|c| vec![false; c.parallelism]).collect();
        for stream in &topology.streams {
            for pair in &stream.pairs {
                (is_paired[stream.from][pair.sender], is_paired[stream.to][pair.receiver]) = (true, true);
            }
        }
        let mut group_of: Vec<Vec<usize>> = vec![Vec::new(); topology.components.len()];
        for (c, colocation) in colocations(topology).into_iter().enumerate() {
            let names_it = |&rule: &usize| topology.rules[rule].components.binary_search(&c).is_ok();
            let rules = (0..topology.rules.len()).filter(names_it).collect();
            let is_acker = acker == Some(c);
            let blank = Group { topology: t, component: c, rules, colocation, is_acker, ..Group::default() };
            let mut alike = BTreeMap::new();
            for executor in 0..topology.components[c].parallelism {
                judge.cancel.check()?;
                let (home, endpoints) = (current.0[t][c][executor], std::mem::take(&mut endpoints[c][executor]));
                let profiles = profiles(topology, rates, c, executor, self.all.len());
                let loads = profiles.iter().flat_map(|it| it.needs.iter().copied().chain([quantized(it.busy)]));
                let shares = endpoints.iter().flat_map(|end| [end.stream as f64, end.share]);
                let traits: Vec<u64> = loads.chain(shares).map(f64::to_bits).collect();
                let known = alike.entry((home, is_paired[c][executor].then_some(executor), traits));
                let group =
                    *known.or_insert_with(|| self.add(Group { home, endpoints, ..blank.clone() }, profiles, mean));
                self.all[group].executors.push(executor);
                group_of[c].push(group);
            }
        }
        let (groups, mut ends) = (first..self.all.len(), vec![[Vec::new(), Vec::new()]; topology.streams.len()]);
        for group in groups.clone() {
            self[group].endpoints.iter().for_each(|end| ends[end.stream][end.side].push(group));
        }
        let mut bytes_per_s = 0.0;
        for (stream, &bytes) in topology.streams.iter().zip(&rates.bytes_per_s) {
            bytes_per_s += if stream.pairs.is_empty() { bytes } else { self.add_partners(stream, bytes, &group_of) };
        }
        let min_workers = min_workers(deployment, t).min(topology.workers);
        let ackers_per_worker = acker.map_or(0, |c| topology.components[c].parallelism).div_ceil(min_workers);
        self.topologies.push(TopologyGroups { groups, channels, ends, bytes_per_s, ackers_per_worker, min_workers });
        Ok(())
    }

    /// Adds a group with its weight and size filled in, and returns its index.
    fn add(&mut self, group: Group, profiles: Vec<Profile>, mean_node: &[f64]) -> usize {
        let size = |profile: &Profile| {
            let offered = profile.needs.iter().zip(mean_node).filter(|(_, mean)| **mean > 0.0);
            offered.map(|(need, mean)| need / mean).fold(MIN_SIZE, f64::max)
        };
        self.all.push(Group {
            profiles: self.profiles.len()..self.profiles.len() + profiles.len(),
            weight: group.endpoints.iter().map(Endpoint::bytes_per_s).sum(),
            size: profiles.iter().map(size).fold(f64::INFINITY, f64::min),
            ..group
        });
        self.profiles.extend(profiles);
        self.all.len() - 1
    }

    /// Records a stream's measured pairs. Returns their bytes a second, without what an executor sends to itself.
    fn add_partners(&mut self, stream: &Stream, bytes_per_s: f64, group_of: &[Vec<usize>]) -> f64 {
        let mut crossing = 0.0;
        for pair in &stream.pairs {
            let (a, b) = (group_of[stream.from][pair.sender], group_of[stream.to][pair.receiver]);
            for (group, partner) in [(a, b), (b, a)].into_iter().filter(|_| a != b) {
                self.all[group].partners.push((partner, bytes_per_s * pair.share));
                self.all[group].weight += bytes_per_s * pair.share;
                crossing += bytes_per_s * pair.share / 2.0;
            }
        }
        crossing
    }

    /// The profile that a group runs with now.
    pub fn home_profile(&self, group: usize) -> Option<usize> {
        self.profile_for(group, self[group].home?.variant)
    }

    pub fn profile_for(&self, group: usize, variant: usize) -> Option<usize> {
        self[group].profiles.clone().find(|&profile| self.profiles[profile].variant == variant)
    }

    pub fn of_profile(&self, profile: usize) -> &Group {
        &self.all[self.profiles[profile].group]
    }

    pub fn memory(&self, profile: usize) -> f64 {
        self.profiles[profile].needs[MEMORY]
    }

    /// Whether any executor can choose between variants.
    pub fn has_variants(&self) -> bool {
        self.profiles.len() > self.all.len()
    }
}

fn profiles(topology: &Topology, rates: &Rates, c: usize, executor: usize, group: usize) -> Vec<Profile> {
    let component = &topology.components[c];
    let profiles = component.variants.iter().enumerate().map(|(variant, declared)| Profile {
        group,
        variant,
        needs: (0..declared.needs.len()).map(|resource| component.need(executor, variant, resource)).collect(),
        busy: rates.handled[c] * rates.shares[c][executor] * component.service_ms(executor, variant) / 1000.0,
    });
    let mut profiles: Vec<Profile> = profiles.collect();
    profiles.sort_by(|a, b| a.busy.total_cmp(&b.busy));
    profiles
}

/// Gives the same number to all components that `together` rules join, directly or through other components.
fn colocations(topology: &Topology) -> Vec<Option<usize>> {
    let mut numbers = vec![None; topology.components.len()];
    let rules = topology.rules.iter().enumerate();
    for (number, rule) in rules.filter(|(_, rule)| rule.constraint == Constraint::Together) {
        let joined: BTreeSet<usize> = rule.components.iter().filter_map(|&c| numbers[c]).collect();
        numbers.iter_mut().flatten().filter(|old| joined.contains(&**old)).for_each(|old| *old = number);
        rule.components.iter().for_each(|&c| numbers[c] = Some(number));
    }
    numbers
}
