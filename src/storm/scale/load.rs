//! How busy a topology's executors would be at other sizes and rates.
//!
//! It uses true processing rates (tuples divided by busy time), which back-pressure does not distort: Kalavri et al.,
//! "Three steps is all you need" (DS2), OSDI 2018. For example, an executor that handles 100 tuples a second and is
//! busy 20% of the time has a true rate of 500. The placement is ignored, except for the nodes' speed.

use crate::storm::deployment::CPU;
use crate::storm::order::StreamOrder;
use crate::storm::rates::{handled_per_s, tuples_per_input};
use crate::storm::topology::{Component, Grouping, Role, Stream, Topology};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// An executor that takes this many times its component's median is an outlier, and is left out of the sizing.
const SLOW: f64 = 2.0;
/// Under key skew, a size is good enough once its busiest executor is within this factor of the best possible.
const NEAR_ENOUGH: f64 = 1.05;

/// A topology whose sizes can be changed.
#[derive(Clone)]
pub struct Load {
    /// The topology without the measurements of single executors, which hold at one size only.
    pub topology: Topology,
    pub order: StreamOrder,
    /// The tuples a second that each component handles.
    pub handled: Vec<f64>,
    /// Each component's seconds for one tuple. It is 0 if that is not known, and the component then keeps its size.
    pub service: Vec<f64>,
    /// Each component's measured CPU for each tuple a second.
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
                // An executor is one thread, so without a service time its CPU use gives its busy time.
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

    /// A copy with new spout rates. `rate` gets a spout's index and its present rate.
    pub fn at_rates(&self, rate: impl Fn(usize, f64) -> f64) -> Result<Self, Refusal> {
        let mut load = self.clone();
        for (c, component) in load.topology.components.iter_mut().enumerate() {
            if let Some(present) = component.spout_rate() {
                component.role = Role::Spout { rate_per_s: rate(c, present) };
            }
        }
        load.update_rates()?;
        Ok(load)
    }

    pub fn sizes(&self) -> Vec<usize> {
        self.topology.components.iter().map(|component| component.parallelism).collect()
    }

    pub fn with_sizes(&self, sizes: &[usize]) -> Result<Self, Refusal> {
        let mut load = self.clone();
        load.topology.components.iter_mut().zip(sizes).for_each(|(component, &size)| component.parallelism = size);
        load.update_rates()?;
        Ok(load)
    }

    /// Recomputes the downstream rates and CPU needs after a change of sizes or rates.
    pub fn update_rates(&mut self) -> Result<(), Refusal> {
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
            tuples
                .iter_mut()
                .zip(self.topology.receiver_shares(stream))
                .for_each(|(sum, share)| *sum += delivered * share);
        }
        tuples.into_iter().map(|tuples| tuples * self.service[c]).collect()
    }

    /// A component's input by grouping: one stream of each grouping, with the tuples a second of all such streams.
    fn inflows(&self, c: usize) -> Vec<(&Stream, f64)> {
        let mut inflows: Vec<(&Stream, f64)> = Vec::new();
        for stream in self.order.inputs[c].iter().map(|&s| &self.topology.streams[s]) {
            let delivered = self.handled[stream.from] * tuples_per_input(&self.topology, stream);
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

    /// Whether more executors would lower a component's load. They do not if every executor gets every tuple.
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
            // Under an `all` grouping, more executors mean more tuples downstream.
            if !self.topology.components[c].is_spout() {
                self.handled[c] = self.inflows(c).iter().map(|(_, delivered)| delivered).sum();
            }
        }
        self.update_rates()
    }

    /// Evaluates `figure` with a component at another size.
    pub fn with_size(&mut self, c: usize, size: usize, figure: impl Fn(&Self, usize) -> f64) -> f64 {
        let present = std::mem::replace(&mut self.topology.components[c].parallelism, size);
        let figure = figure(self, c);
        self.topology.components[c].parallelism = present;
        figure
    }

    /// Candidate sizes from `min` up to the component's tasks: every size at first, and then steps of under 2%.
    pub fn sizes_from(&self, c: usize, min: usize) -> impl Iterator<Item = usize> + use<> {
        let tasks = self.topology.components[c].tasks;
        std::iter::successors(Some(min.clamp(1, tasks)), move |&size| {
            (size < tasks).then(|| (size + 1 + (size - min.min(size)) / 64).min(tasks))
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

/// The CPU for each tuple a second. It uses the tuples really handled, because a saturated executor is offered more.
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
