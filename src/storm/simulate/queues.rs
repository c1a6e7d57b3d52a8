//! The executors' queues, modelled as a fluid.
//!
//! An executor that holds x tuples is busy for x / (1 + x) of the time, so dx/dt = λ − μ·x / (1 + x). That settles at
//! the M/M/1 queue's mean below capacity, and grows by λ − μ above it: the pointwise stationary fluid flow
//! approximation of Wang, Tipper and Banerjee, "A simple approximation for modeling nonstationary queues", INFOCOM
//! 1996.

use super::phase::{Phase, Server};
use crate::storm::topology::Topology;

/// The bisection steps that find how much the spouts may emit.
const HALVINGS: usize = 30;

#[derive(Clone)]
pub struct Queues {
    /// The tuples that are waiting or in service, by component and executor.
    pub held: Vec<Vec<f64>>,
    /// The tuples that wait in each spout's source.
    unread: Vec<f64>,
    /// The rate that each component served in the last step.
    served_per_s: Vec<f64>,
}

pub struct Emission {
    pub emitted: f64,
    pub is_held_back: bool,
}

impl Queues {
    pub fn empty(topology: &Topology) -> Self {
        let none = vec![0.0; topology.components.len()];
        let held = topology.components.iter().map(|component| vec![0.0; component.parallelism]).collect();
        Self { held, unread: none.clone(), served_per_s: none }
    }

    /// Advances by one step. Back-pressure slows all spouts equally, just enough that no queue overflows.
    pub fn advance(&mut self, phase: &Phase, offered: &[f64], down_seconds: &[f64], seconds: f64) -> Emission {
        self.unread.iter_mut().zip(offered).for_each(|(unread, rate)| *unread += rate * seconds);
        let unread: f64 = self.unread.iter().sum();
        let capacity = |server: &Server| if down_seconds[server.node] > 0.0 { 0.0 } else { server.capacity_per_s };
        let spouts = phase.stations.iter().filter(|station| station.is_spout);
        let of_spouts = spouts.flat_map(|station| {
            let unread = self.unread[station.component];
            station.servers.iter().map(move |server| capacity(server) * seconds / (unread * server.share))
        });
        // `min` ignores the NaN that an idle spout on a failed node gives.
        let max = of_spouts.fold(1.0, f64::min).min(phase.ceiling_per_s * seconds / unread);

        let after = |part: f64| self.after(phase, part, &capacity, seconds);
        let (mut part, mut next) = (max, after(max));
        if next.overflow(phase) > 0.0 {
            // What is already on its way may overflow a queue even if the spouts stop.
            let (unavoidable, mut low) = (after(0.0).overflow(phase), 0.0);
            for _ in 0..HALVINGS {
                let middle = part.midpoint(low);
                if after(middle).overflow(phase) > unavoidable { part = middle } else { low = middle }
            }
            (part, next) = (low, after(low));
        }
        *self = next;
        Emission { emitted: unread * part, is_held_back: part < 1.0 - 1e-9 }
    }

    /// The backlog in spout tuples: those still unread, plus those that the slowest executor has not got through.
    pub fn backlog(&self, phase: &Phase) -> f64 {
        // The tuples that each component has yet to handle for what the spouts have already emitted.
        let (mut owed, mut handled) = (vec![0.0; self.held.len()], vec![0.0; self.held.len()]);
        let mut max_seconds = 0.0_f64;
        for station in &phase.stations {
            let (c, inputs) = (station.component, || station.inputs.iter().filter(|input| !input.closes_cycle));
            let fresh_per_s: f64 = inputs().map(|input| handled[input.from] * input.tuples).sum();
            handled[c] = station.handled_per_s;
            if fresh_per_s > 0.0 {
                let upstream: f64 = inputs().map(|input| owed[input.from] * input.tuples).sum();
                let fed = self.held[c].iter().zip(&station.servers).filter(|(_, server)| server.share > 0.0);
                let slowest = fed.map(|(held, server)| held / server.share).fold(0.0, f64::max);
                max_seconds = max_seconds.max((upstream + slowest) / fresh_per_s);
                // In a cycle, a tuple is handled more than once.
                owed[c] = (upstream + self.held[c].iter().sum::<f64>()) * station.handled_per_s / fresh_per_s;
            }
        }
        self.unread.iter().sum::<f64>() + max_seconds * phase.offered_per_s
    }

    /// The queues after one step in which the spouts emit this `part` of their unread tuples.
    fn after(&self, phase: &Phase, part: f64, capacity: &impl Fn(&Server) -> f64, seconds: f64) -> Self {
        let mut next = self.clone();
        for station in &phase.stations {
            let c = station.component;
            if station.is_spout {
                next.served_per_s[c] = self.unread[c] * part / seconds;
                next.unread[c] *= 1.0 - part;
                continue;
            }
            // A stream that closes a cycle brings the tuples of the step before.
            let arriving: f64 = station.inputs.iter().map(|input| next.served_per_s[input.from] * input.tuples).sum();
            let mut served = 0.0;
            for (held, server) in next.held[c].iter_mut().zip(&station.servers) {
                let present = *held + arriving * server.share * seconds;
                *held = left_of(present, capacity(server) * seconds, phase.queue_tuples);
                served += (present - *held).max(0.0);
            }
            next.served_per_s[c] = served / seconds;
        }
        next
    }

    fn overflow(&self, phase: &Phase) -> f64 {
        self.held.iter().flatten().map(|held| (held - phase.queue_tuples).max(0.0)).sum()
    }
}

/// The x that solves x = present − servable · x / (1 + x). Being implicit, the step is stable however long it is.
fn left_of(present: f64, servable: f64, queue_tuples: f64) -> f64 {
    let slack = 1.0 + servable - present;
    let root = (slack * slack + 4.0 * present).sqrt();
    let left = if slack > 0.0 { 2.0 * present / (slack + root) } else { (root - slack) / 2.0 };
    // An executor whose queue is full never idles.
    left.min(queue_tuples).max(present - servable)
}
