//! Replaces a topology's declared rates and loads with measured ones.
//!
//! Measured rates are stored as spout rates, selectivities and shares, so that they still hold at another rate or size.
//! For example, a bolt whose two executors receive 300 and 100 tuples a second and emit 4,000 in all gets a selectivity
//! of 10, and key shares of 3/4 and 1/4.

use std::collections::BTreeMap;

use super::deployment::CPU;
use super::order::StreamOrder;
use super::rates::{handled_per_s, tuples_per_input};
use super::topology::{Component, Measured, Pair, Role, Topology};
use crate::types::refusal::Refusal;

/// An executor that is this busy, or whose queue is this full, is saturated: its input shows its capacity, not the
/// demand.
const SATURATED: f64 = 0.8;

/// Traffic seen between two components, or between some of their executors.
#[derive(Clone, Copy, Debug)]
pub struct Flow {
    pub from: usize,
    pub to: usize,
    /// The sender and the receiver. Either all flows between two components have them, or none has.
    pub executors: Option<(usize, usize)>,
    pub tuples_per_s: Option<f64>,
    pub bytes_per_s: Option<f64>,
}

/// Applies the components' `measured` figures and these flows to the topology.
pub fn apply_measurements(topology: &mut Topology, flows: &[Flow]) -> Result<(), Refusal> {
    topology.components.iter_mut().for_each(apply_loads);
    let order = StreamOrder::of(topology);
    let mut handled = handled_per_s(topology, &order)?;
    let mut between: BTreeMap<_, Vec<Flow>> = BTreeMap::new();
    flows.iter().for_each(|flow| between.entry((flow.to, flow.from)).or_default().push(*flow));
    for &c in &order.components {
        if topology.components[c].is_spout() {
            continue;
        }
        let inputs = &order.inputs[c];
        for (&(_, from), flows) in between.range((c, 0)..(c + 1, 0)) {
            let streams: Vec<usize> = inputs.iter().copied().filter(|&s| topology.streams[s].from == from).collect();
            apply_flows(topology, &streams, flows, &mut handled);
        }
        let (seen, unseen): (Vec<usize>, Vec<usize>) =
            inputs.iter().partition(|&&s| between.contains_key(&(c, topology.streams[s].from)));
        let input = total_rate(&topology.components[c], |seen| seen.in_per_s);
        if let Some(input) = input.filter(|_| !is_saturated(&topology.components[c])) {
            let rest = (input - carried(topology, &seen, &handled)).max(0.0);
            scale_shares(topology, &unseen, rest, &handled);
        }
        handled[c] = input.unwrap_or_else(|| carried(topology, inputs, &handled));
        if let Some(output) = total_rate(&topology.components[c], |seen| seen.out_per_s).filter(|_| handled[c] > 0.0) {
            topology.components[c].role = Role::Bolt { selectivity: output / handled[c] };
        }
    }
    Ok(())
}

/// Executors that were not measured get the mean of those that were.
fn apply_loads(component: &mut Component) {
    for (index, variant) in component.variants.iter_mut().enumerate() {
        let seen = || component.measured.iter().filter(|seen| seen.variant == index);
        variant.needs[CPU] = mean(seen().filter_map(|seen| seen.cpu)).unwrap_or(variant.needs[CPU]);
        variant.is_declared[CPU] |= seen().any(|seen| seen.cpu.is_some());
        variant.service_ms = mean(seen().filter_map(|seen| seen.service_ms)).unwrap_or(variant.service_ms);
    }
    let (input, output) = (total_rate(component, |seen| seen.in_per_s), total_rate(component, |seen| seen.out_per_s));
    component.role = match (component.role, input, output) {
        (Role::Spout { .. }, _, Some(rate_per_s)) => Role::Spout { rate_per_s },
        (Role::Bolt { .. }, Some(input), Some(output)) if input > 0.0 => Role::Bolt { selectivity: output / input },
        (declared, ..) => declared,
    };
    let is_by_input = input.is_some() && !component.is_spout();
    let load = |seen: &Measured| if is_by_input { seen.in_per_s } else { seen.out_per_s };
    let Some(all) = total_rate(component, load).filter(|&all| all > 0.0) else { return };
    let mut shares = Vec::with_capacity(component.tasks);
    for (executor, seen) in component.measured.iter().enumerate() {
        let share = load(seen).map_or(1.0 / component.parallelism as f64, |load| load / all);
        let (tasks, declared) = (component.task_range(executor), component.key_share(executor));
        // Storm does not measure single tasks, so the declared shares divide an executor's load among them.
        shares.extend(tasks.clone().map(|task| match component.task_shares.get(task) {
            Some(part) if declared > 0.0 => share * part / declared,
            _ => share / tasks.len() as f64,
        }));
    }
    component.task_shares = shares;
}

/// Applies the flows between two components to the `streams` that join them.
fn apply_flows(topology: &mut Topology, streams: &[usize], flows: &[Flow], handled: &mut [f64]) {
    let Some(&first) = streams.first() else { return };
    let sized = || flows.iter().filter_map(|flow| flow.tuples_per_s.zip(flow.bytes_per_s));
    let (tuples, bytes) = sized().fold((0.0, 0.0), |sum, flow| (sum.0 + flow.0, sum.1 + flow.1));
    let tuple_bytes = if tuples > 0.0 { bytes / tuples } else { topology.streams[first].tuple_bytes.max(1.0) };
    let tuples_of = |flow: &Flow| flow.tuples_per_s.unwrap_or(flow.bytes_per_s.unwrap_or(0.0) / tuple_bytes.max(1e-9));
    let all: f64 = flows.iter().map(tuples_of).sum();
    let pair = |flow: &Flow| {
        let (sender, receiver) = flow.executors?;
        Some(Pair { sender, receiver, share: tuples_of(flow) / all })
    };
    let mut pairs: Vec<Pair> = flows.iter().filter_map(pair).filter(|pair| pair.share > 0.0).collect();
    pairs.sort_by_key(|pair| (pair.sender, pair.receiver));
    if all > 0.0 && carried(topology, streams, handled) == 0.0 {
        activate_stream(topology, first, handled);
    }
    scale_shares(topology, streams, all, handled);
    if flows.iter().any(|flow| flow.bytes_per_s.is_some()) {
        streams.iter().for_each(|&s| topology.streams[s].tuple_bytes = tuple_bytes);
    }
    // A measured pair does not name its stream, so the first stream stands in for all of them.
    if !pairs.is_empty() {
        streams.iter().for_each(|&s| topology.streams[s].share = f64::from(s == first));
        scale_shares(topology, &[first], all, handled);
        topology.streams[first].pairs = pairs;
    }
}

/// Handles tuples measured on a stream that was declared idle: makes its rate non-zero, so that it can be scaled.
fn activate_stream(topology: &mut Topology, stream: usize, handled: &mut [f64]) {
    let from = topology.streams[stream].from;
    match &mut topology.components[from].role {
        Role::Spout { rate_per_s: factor } | Role::Bolt { selectivity: factor } if *factor == 0.0 => *factor = 1.0,
        _ => return topology.streams[stream].share = 1.0,
    }
    if topology.components[from].is_spout() {
        handled[from] = 1.0;
    }
    topology.streams.iter_mut().filter(|other| other.from == from && !other.acks).for_each(|other| other.share = 0.0);
    topology.streams[stream].share = 1.0;
}

fn carried(topology: &Topology, streams: &[usize], handled: &[f64]) -> f64 {
    streams
        .iter()
        .map(|&s| &topology.streams[s])
        .map(|stream| handled[stream.from] * tuples_per_input(topology, stream))
        .sum()
}

/// Scales the shares of these streams so that they carry `tuples` between them.
fn scale_shares(topology: &mut Topology, streams: &[usize], tuples: f64, handled: &[f64]) {
    let factor = tuples / carried(topology, streams, handled);
    if factor.is_finite() {
        streams.iter().for_each(|&s| topology.streams[s].share *= factor);
    }
}

pub fn is_saturated(component: &Component) -> bool {
    component.measured.iter().enumerate().any(|(executor, seen)| {
        let busy = seen.in_per_s.unwrap_or(0.0) * component.service_ms(executor, seen.variant) / 1000.0;
        busy.max(seen.queue_fill.unwrap_or(0.0)) >= SATURATED || seen.backlog_tuples.is_some_and(|tuples| tuples > 0.0)
    })
}

/// A component's total rate, extrapolated from the executors for which it was measured.
fn total_rate(component: &Component, rate: impl Fn(&Measured) -> Option<f64>) -> Option<f64> {
    mean(component.measured.iter().filter_map(rate)).map(|each| each * component.parallelism as f64)
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}
