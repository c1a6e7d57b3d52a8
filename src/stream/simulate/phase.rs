//! A topology as a network of servers, for as long as no rate changes.

use crate::cancel::Cancel;
use crate::refusal::Refusal;
use crate::stream::assignment::Assignment;
use crate::stream::deployment::Deployment;
use crate::stream::judge::{Judge, NodeLoad, Performance};
use crate::stream::order::StreamOrder;
use crate::stream::rates::yield_of;

pub struct Phase {
    pub order: StreamOrder,
    /// In that order.
    pub stages: Vec<Stage>,
    /// By stream. None for one that carries nothing.
    pub delay_seconds: Vec<Option<f64>>,
    pub queue_tuples: f64,
    /// What all spouts offer, and the most that the nodes' CPUs and links let them emit.
    pub offered_per_s: f64,
    pub ceiling_per_s: f64,
    /// The greatest utilisation, and its component.
    pub bottleneck: Option<(f64, usize)>,
    pub bottleneck_node: Option<usize>,
}

pub struct Stage {
    pub component: usize,
    pub is_spout: bool,
    pub inputs: Vec<Input>,
    pub servers: Vec<Server>,
    /// If nothing is held back.
    pub handled_per_s: f64,
}

pub struct Input {
    /// A component.
    pub from: usize,
    /// Tuples delivered for each that the sender handles.
    pub tuples: f64,
    pub closes_cycle: bool,
}

pub struct Server {
    pub node: usize,
    /// Of its component's tuples.
    pub share: f64,
    /// Infinite if the service time is not known.
    pub capacity_per_s: f64,
}

impl Phase {
    /// One for each topology that is whole.
    pub fn all(deployment: &Deployment, assignment: &Assignment, cancel: &Cancel) -> Result<Vec<Self>, Refusal> {
        let judge = Judge::new(deployment, cancel)?;
        let prediction = judge.predict(assignment)?;
        let phase = |(t, performance): (usize, &Option<Performance>)| {
            Self::of(&judge, assignment, t, performance.as_ref()?, &prediction.nodes)
        };
        Ok(prediction.topologies.iter().enumerate().filter_map(phase).collect())
    }

    fn of(judge: &Judge, assignment: &Assignment, t: usize, seen: &Performance, loads: &[NodeLoad]) -> Option<Self> {
        let (deployment, rates, layout) = (judge.deployment, &judge.rates[t], assignment.layout(t)?);
        let topology = &deployment.topologies[t];
        let input = |&s: &usize| {
            let stream = &topology.streams[s];
            Input {
                from: stream.from,
                tuples: yield_of(topology, stream),
                closes_cycle: rates.order.closes_cycle(stream),
            }
        };
        let stage = |&c: &usize| {
            let component = &topology.components[c];
            let seats = layout[c].iter().zip(&seen.steady.shares[c]).enumerate();
            let servers = seats.map(|(executor, (&seat, &share))| {
                let capacity_per_s = deployment.capacity_per_s(component, executor, seat);
                Server { node: seat.node, share, capacity_per_s }
            });
            Stage {
                component: c,
                is_spout: component.is_spout(),
                inputs: rates.order.inputs[c].iter().map(input).collect(),
                servers: servers.collect(),
                handled_per_s: rates.handled[c],
            }
        };
        let stages: Vec<Stage> = rates.order.components.iter().map(stage).collect();
        let offered_per_s = stages.iter().filter(|stage| stage.is_spout).map(|stage| stage.handled_per_s).sum::<f64>();
        // CPU is declared as a reservation, which holds nothing back until a node is overbooked.
        let strain = |n: usize| {
            let (node, load) = (&deployment.nodes[n], &loads[n]);
            let cpu = Some(load.cpu_utilization(node)).filter(|cpu| *cpu > 1.0).unwrap_or(0.0);
            cpu.max(load.link_utilization(node))
        };
        let strain = seen.steady.hosts.iter().map(|host| strain(host.node)).fold(0.0, f64::max);
        let delays = topology.streams.iter().zip(&seen.steady.crossings);
        let delays = delays.map(|(it, crossing)| (yield_of(topology, it) > 0.0).then_some(crossing.delay_ms / 1000.0));
        Some(Self {
            order: rates.order.clone(),
            stages,
            delay_seconds: delays.collect(),
            queue_tuples: topology.queue_tuples as f64,
            offered_per_s,
            ceiling_per_s: if strain > 0.0 && offered_per_s > 0.0 { offered_per_s / strain } else { f64::INFINITY },
            bottleneck: seen.bottleneck.map(|c| (seen.steady.utilization[c], c)),
            bottleneck_node: seen.bottleneck_node,
        })
    }
}
