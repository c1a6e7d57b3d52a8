//! A topology as a queueing network, for a period in which no rate changes.

use crate::storm::assignment::Assignment;
use crate::storm::deployment::Deployment;
use crate::storm::judge::{Judge, NodeLoad, Performance};
use crate::storm::order::StreamOrder;
use crate::storm::rates::tuples_per_input;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

pub struct Phase {
    pub order: StreamOrder,
    /// One station for each component, in stream order.
    pub stations: Vec<Station>,
    /// Each stream's network delay. None for an idle stream.
    pub delay_seconds: Vec<Option<f64>>,
    pub queue_tuples: f64,
    /// What all spouts offer, and the most that the nodes' CPUs and links let them emit.
    pub offered_per_s: f64,
    pub ceiling_per_s: f64,
    /// The greatest utilisation, and its component.
    pub bottleneck: Option<(f64, usize)>,
    pub bottleneck_node: Option<usize>,
}

pub struct Station {
    pub component: usize,
    pub is_spout: bool,
    pub inputs: Vec<Input>,
    pub servers: Vec<Server>,
    /// The rate that it handles without back-pressure.
    pub handled_per_s: f64,
}

pub struct Input {
    /// The sending component.
    pub from: usize,
    /// Tuples delivered for each that the sender handles.
    pub tuples: f64,
    pub closes_cycle: bool,
}

pub struct Server {
    pub node: usize,
    /// The executor's share of its component's tuples.
    pub share: f64,
    /// Infinite if the service time is not known.
    pub capacity_per_s: f64,
}

impl Phase {
    /// Builds a phase for each topology that is completely assigned.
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
                tuples: tuples_per_input(topology, stream),
                closes_cycle: rates.order.closes_cycle(stream),
            }
        };
        let station = |&c: &usize| {
            let component = &topology.components[c];
            let locations = layout[c].iter().zip(&seen.steady.shares[c]).enumerate();
            let servers = locations.map(|(executor, (&location, &share))| {
                let capacity_per_s = deployment.capacity_per_s(component, executor, location);
                Server { node: location.node, share, capacity_per_s }
            });
            Station {
                component: c,
                is_spout: component.is_spout(),
                inputs: rates.order.inputs[c].iter().map(input).collect(),
                servers: servers.collect(),
                handled_per_s: rates.handled[c],
            }
        };
        let stations: Vec<Station> = rates.order.components.iter().map(station).collect();
        let offered_per_s =
            stations.iter().filter(|station| station.is_spout).map(|station| station.handled_per_s).sum::<f64>();
        // CPU is declared as a reservation, which holds nothing back until a node is overbooked.
        let strain = |n: usize| {
            let (node, load) = (&deployment.nodes[n], &loads[n]);
            let cpu = Some(load.cpu_utilization(node)).filter(|cpu| *cpu > 1.0).unwrap_or(0.0);
            cpu.max(load.link.utilization(node))
        };
        let strain = seen.steady.hosts.iter().map(|host| strain(host.node)).fold(0.0, f64::max);
        let delays = topology.streams.iter().zip(&seen.steady.traffic);
        let delays =
            delays.map(|(it, crossing)| (tuples_per_input(topology, it) > 0.0).then_some(crossing.delay_ms / 1000.0));
        Some(Self {
            order: rates.order.clone(),
            stations,
            delay_seconds: delays.collect(),
            queue_tuples: topology.queue_tuples as f64,
            offered_per_s,
            ceiling_per_s: if strain > 0.0 && offered_per_s > 0.0 { offered_per_s / strain } else { f64::INFINITY },
            bottleneck: seen.bottleneck.map(|c| (seen.steady.utilization[c], c)),
            bottleneck_node: seen.bottleneck_node,
        })
    }
}
