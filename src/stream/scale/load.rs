//! How busy a topology's executors would be at other sizes and rates.
//!
//! It rests on true processing rates, tuples over busy time, which back-pressure does not distort: Kalavri et al.,
//! "Three steps is all you need" (DS2), OSDI 2018. Where executors run is left out, but for their speed.

use crate::cancel::Cancel;
use crate::refusal::Refusal;
use crate::stream::deployment::CPU;
use crate::stream::order::StreamOrder;
use crate::stream::rates::{handled_per_s, yield_of};
use crate::stream::topology::{Component, Grouping, Role, Stream, Topology};

/// An executor that takes this many times as long as its component's median is slow, and no guide to the others.
const SLOW: f64 = 2.0;
/// Under skew, further executors are not worth less than this gain.
const NEAR_ENOUGH: f64 = 1.05;

/// A topology whose sizes can be changed.
#[derive(Clone)]
pub struct Load {
    /// Without what was measured of single executors, which holds at one size only.
    pub topology: Topology,
    pub order: StreamOrder,
    /// By component: tuples a second.
    pub handled: Vec<f64>,
    /// By component: one tuple's seconds. 0 if that is not known; the component then keeps its size.
    pub service: Vec<f64>,
    /// By component: the CPU that a tuple a second was measured to take.
    cpu_per_tuple: Vec<Option<f64>>,
}

impl Load {
    /// `variants` are those that the components run as, and `speed` is that of the slowest node.
    pub fn new(measured: &Topology, variants: &[usize], speed: f64) -> Result<Self, Refusal> {
        let order = StreamOrder::of(measured);
        let handled = handled_per_s(measured, &order)?;
        let components = || measured.components.iter().zip(&handled).zip(variants);
        let cpu_per_tuple: Vec<_> = components().map(|((it, &handled), &v)| measured_cpu(it, v, handled)).collect();
        let service = components().zip(&cpu_per_tuple).map(|(((component, _), &variant), cpu)| {
            match usual_service_ms(component).unwrap_or(component.variants[variant].service_ms) {
                // An executor is one thread, so CPU tells its busy time where nothing else does.
                0.0 => cpu.unwrap_or(0.0) / 100.0,
                ms => ms / 1000.0 / speed,
            }
        });
        let (service, mut topology) = (service.collect(), measured.clone());
        topology.components.iter_mut().for_each(|component| component.measured.clear());
        topology.streams.iter_mut().for_each(|stream| stream.pairs.clear());
        Ok(Self { topology, order, handled, service, cpu_per_tuple })
    }

    pub fn rate(&self) -> f64 {
        self.topology.components.iter().filter_map(Component::spout_rate).sum()
    }

    /// Gives each spout the rate that `rate` makes of its index and its present rate.
    pub fn at_rates(&self, rate: impl Fn(usize, f64) -> f64) -> Result<Self, Refusal> {
        let mut load = self.clone();
        for (c, component) in load.topology.components.iter_mut().enumerate() {
            if let Some(present) = component.spout_rate() {
                component.role = Role::Spout { rate_per_s: rate(c, present) };
            }
        }
        load.settle()?;
        Ok(load)
    }

    pub fn sizes(&self) -> Vec<usize> {
        self.topology.components.iter().map(|component| component.parallelism).collect()
    }

    pub fn with_sizes(&self, sizes: &[usize]) -> Result<Self, Refusal> {
        let mut load = self.clone();
        load.topology.components.iter_mut().zip(sizes).for_each(|(component, &size)| component.parallelism = size);
        load.settle()?;
        Ok(load)
    }

    /// Follows a change of sizes or rates downstream.
    pub fn settle(&mut self) -> Result<(), Refusal> {
        self.handled = handled_per_s(&self.topology, &self.order)?;
        let components = self.topology.components.iter_mut().zip(&self.cpu_per_tuple).zip(&self.handled);
        for ((component, cpu), handled) in components {
            if let (Some(cpu), [variant]) = (cpu, &mut component.variants[..]) {
                variant.needs[CPU] =
                    (cpu * handled / component.parallelism as f64).min(100.0_f64.max(variant.needs[CPU]));
            }
        }
        Ok(())
    }

    /// The share of its time that each executor of a component would work.
    pub fn utilizations(&self, c: usize) -> Vec<f64> {
        let component = &self.topology.components[c];
        let own = component.spout_rate().unwrap_or(0.0);
        let mut tuples: Vec<f64> =
            (0..component.parallelism).map(|executor| own * component.key_share(executor)).collect();
        for (stream, delivered) in self.inflows(c) {
            tuples.iter_mut().zip(self.topology.spread(stream)).for_each(|(sum, share)| *sum += delivered * share);
        }
        tuples.into_iter().map(|tuples| tuples * self.service[c]).collect()
    }

    /// One stream for each grouping by which a component is fed, and the tuples a second of all that are grouped so.
    fn inflows(&self, c: usize) -> Vec<(&Stream, f64)> {
        let mut inflows: Vec<(&Stream, f64)> = Vec::new();
        for stream in self.order.inputs[c].iter().map(|&s| &self.topology.streams[s]) {
            let delivered = self.handled[stream.from] * yield_of(&self.topology, stream);
            match inflows.iter_mut().find(|(like, _)| like.grouping == stream.grouping) {
                Some((_, sum)) => *sum += delivered,
                None => inflows.push((stream, delivered)),
            }
        }
        inflows
    }

    pub fn busiest(&self, c: usize) -> f64 {
        self.utilizations(c).into_iter().fold(0.0, f64::max)
    }

    /// The component with the busiest executor, and how busy that is.
    pub fn bottleneck(&self) -> Option<(usize, f64)> {
        let busiest = (0..self.service.len()).map(|c| (c, self.busiest(c))).filter(|(_, busy)| *busy > 0.0);
        busiest.min_by(|a, b| b.1.total_cmp(&a.1))
    }

    /// Executors that all get every tuple are there for another reason than the load.
    pub fn is_sizable(&self, c: usize) -> bool {
        let is_copied = |&s: &usize| self.topology.streams[s].grouping == Grouping::All;
        let inputs = &self.order.inputs[c];
        self.service[c] > 0.0 && (inputs.is_empty() || !inputs.iter().all(is_copied))
    }

    /// Gives every component the fewest executors that keep its busiest at `target`, or as near as any number does.
    pub fn fit(&mut self, target: f64, cancel: &Cancel) -> Result<(), Refusal> {
        for c in self.order.components.clone() {
            if self.is_sizable(c) {
                self.fit_component(c, target, cancel)?;
            }
            // Copies for more executors are more tuples downstream.
            if !self.topology.components[c].is_spout() {
                self.handled[c] = self.inflows(c).iter().map(|(_, delivered)| delivered).sum();
            }
        }
        self.settle()
    }

    /// What `figure` says of a component at another size.
    pub fn with_size(&mut self, c: usize, size: usize, figure: impl Fn(&Self, usize) -> f64) -> f64 {
        let present = std::mem::replace(&mut self.topology.components[c].parallelism, size);
        let figure = figure(self, c);
        self.topology.components[c].parallelism = present;
        figure
    }

    /// The sizes from `least` up to the component's tasks: each at first, and then in steps of under 2%.
    pub fn sizes_from(&self, c: usize, least: usize) -> impl Iterator<Item = usize> + use<> {
        let tasks = self.topology.components[c].tasks;
        std::iter::successors(Some(least.clamp(1, tasks)), move |&size| {
            (size < tasks).then(|| (size + 1 + (size - least.min(size)) / 64).min(tasks))
        })
    }

    fn fit_component(&mut self, c: usize, target: f64, cancel: &Cancel) -> Result<(), Refusal> {
        let Component { tasks, ref task_shares, .. } = self.topology.components[c];
        let tolerance = if task_shares.is_empty() { 1.0 } else { NEAR_ENOUGH };
        let (best, alone) = (self.with_size(c, tasks, Self::busiest), self.with_size(c, 1, Self::busiest));
        let enough = if best <= target { target } else { best * tolerance } * (1.0 + 1e-9);
        let mut sizes = self.sizes_from(c, (alone / enough) as usize).take_while(|_| cancel.check().is_ok());
        let size = sizes.find(|&size| self.with_size(c, size, Self::busiest) <= enough);
        self.topology.components[c].parallelism = size.unwrap_or(tasks);
        cancel.check()
    }
}

/// The slowest executor, if it is far slower than the others, and by what factor.
pub fn slow_executor(component: &Component) -> Option<(usize, f64)> {
    let median = median_service_ms(component)?;
    let factors = component.measured.iter().enumerate().filter_map(|(e, seen)| Some((e, seen.service_ms? / median)));
    factors.filter(|(_, factor)| factor.is_finite() && *factor > SLOW).max_by(|a, b| a.1.total_cmp(&b.1))
}

fn usual_service_ms(component: &Component) -> Option<f64> {
    let limit = Some(SLOW * median_service_ms(component)?).filter(|limit| *limit > 0.0)?;
    let usual: Vec<f64> =
        component.measured.iter().filter_map(|seen| seen.service_ms).filter(|ms| *ms <= limit).collect();
    Some(usual.iter().sum::<f64>() / usual.len() as f64)
}

fn median_service_ms(component: &Component) -> Option<f64> {
    let mut times: Vec<f64> = component.measured.iter().filter_map(|seen| seen.service_ms).collect();
    times.sort_by(f64::total_cmp);
    times.get(times.len().checked_sub(1)? / 2).copied()
}

/// A saturated executor's CPU goes with the tuples that it took, not with those that it was offered.
fn measured_cpu(component: &Component, variant: usize, handled: f64) -> Option<f64> {
    component.measured.iter().find_map(|seen| seen.cpu)?;
    let taken: Vec<f64> = component.measured.iter().filter_map(|seen| seen.in_per_s).collect();
    let each = if taken.is_empty() || component.is_spout() {
        handled / component.parallelism as f64
    } else {
        taken.iter().sum::<f64>() / taken.len() as f64
    };
    (each > 0.0).then(|| component.variants[variant].needs[CPU] / each)
}
