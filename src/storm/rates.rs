//! The tuple rates in a topology without back-pressure. They do not depend on the placement.
//!
//! For example, a spout emits 1,000 tuples a second to a bolt of selectivity 10, which feeds 3 executors through an
//! `all` grouping. The bolt handles 1,000 tuples a second, and its stream carries 30,000.

use super::order::StreamOrder;
use super::topology::{Component, Grouping, Role, Stream, Topology};
use crate::types::refusal::Refusal;

/// This many passes let a cycle converge even if 99.7% of its tuples go round again.
const MAX_ROUNDS: usize = 10_000;
const SETTLED: f64 = 1e-12;
const MAX_TUPLES_PER_S: f64 = 1e30;
/// Storm's `topology.localityaware.higher.bound`: a load-aware shuffle widens when queues are this full.
const FULL_QUEUE: f64 = 0.8;

/// All rates are in tuples a second.
#[derive(Clone, Debug)]
pub struct Rates {
    pub order: StreamOrder,
    /// The rate that each bolt receives, or each spout emits.
    pub handled: Vec<f64>,
    /// The rate that each stream delivers, counting every copy of a tuple.
    pub carried: Vec<f64>,
    /// The same rates in bytes a second.
    pub bytes_per_s: Vec<f64>,
    /// Each executor's share of its component's `handled`, if locality is ignored.
    pub shares: Vec<Vec<f64>>,
    /// For each component, whether the spouts may have enough tuples pending to fill one of its queues.
    pub can_fill_queue: Vec<bool>,
}

impl Rates {
    pub fn of(topology: &Topology) -> Result<Self, Refusal> {
        let order = StreamOrder::of(topology);
        let handled = handled_per_s(topology, &order)?;
        let carried: Vec<f64> =
            topology.streams.iter().map(|s| handled[s.from] * tuples_per_input(topology, s)).collect();
        let shares = topology.components.iter().enumerate().map(|(c, component)| {
            let mut shares = vec![0.0; component.parallelism];
            if component.is_spout() || handled[c] == 0.0 {
                return (0..component.parallelism).map(|executor| component.key_share(executor)).collect();
            }
            for &s in &order.inputs[c] {
                let spread = topology.receiver_shares(&topology.streams[s]);
                shares.iter_mut().zip(spread).for_each(|(share, part)| *share += part * carried[s] / handled[c]);
            }
            shares
        });
        let bytes_per_s = topology.streams.iter().zip(&carried).map(|(s, tuples)| tuples * s.tuple_bytes).collect();
        let can_fill_queue = can_fill_queue(topology, &handled);
        Ok(Self { shares: shares.collect(), order, handled, carried, bytes_per_s, can_fill_queue })
    }

    /// Each sender's and each receiver's share of a stream, if locality is ignored.
    pub fn ends(&self, topology: &Topology, stream: &Stream) -> [Vec<f64>; 2] {
        [self.sending(topology, stream.from, &self.shares[stream.from]), topology.receiver_shares(stream)]
    }

    /// Each executor's share of a component's output, given its share of the input. What a `global` stream brings to
    /// the first executor is taken to leave from all of them evenly.
    pub fn sending(&self, topology: &Topology, c: usize, shares: &[f64]) -> Vec<f64> {
        let is_global =
            |&&s: &&usize| topology.streams[s].grouping == Grouping::Global && topology.streams[s].pairs.is_empty();
        let global: f64 = self.order.inputs[c].iter().filter(is_global).map(|&s| self.carried[s]).sum();
        let global = if global > 0.0 { global / self.handled[c] } else { 0.0 };
        let mut sending: Vec<f64> = shares.iter().map(|share| share + global / shares.len() as f64).collect();
        sending[0] = (sending[0] - global).max(0.0);
        sending
    }
}

fn can_fill_queue(topology: &Topology, handled: &[f64]) -> Vec<bool> {
    // Without ackers, no tuple counts as pending.
    let limit = topology.max_spout_pending.filter(|_| topology.streams.iter().any(|stream| stream.acks));
    let spouts = || topology.components.iter().filter(|component| component.is_spout());
    let tasks: usize = spouts().map(|spout| spout.tasks).sum();
    let offered: f64 = spouts().filter_map(Component::spout_rate).sum();
    let full = FULL_QUEUE * topology.queue_tuples as f64;
    let fills = |rate: &f64| limit.is_none_or(|limit| limit as f64 * tasks as f64 * rate >= full * offered);
    handled.iter().map(fills).collect()
}

/// The tuples that a stream delivers for each one that its sender handles.
pub fn tuples_per_input(topology: &Topology, stream: &Stream) -> f64 {
    let emitted = match topology.components[stream.from].role {
        Role::Bolt { selectivity } if !stream.acks => selectivity,
        _ => 1.0,
    };
    emitted * stream.share * topology.copies(stream)
}

/// The rate that each component handles. One pass is exact without cycles; with them, passes repeat until no rate
/// grows.
pub fn handled_per_s(topology: &Topology, order: &StreamOrder) -> Result<Vec<f64>, Refusal> {
    let mut handled = vec![0.0; topology.components.len()];
    let mut growing = None;
    for _ in 0..MAX_ROUNDS {
        growing = None;
        for &c in &order.components {
            let inputs = order.inputs[c].iter().map(|&s| &topology.streams[s]);
            let rate = match topology.components[c].role {
                Role::Spout { rate_per_s } => rate_per_s,
                Role::Bolt { .. } => inputs.fold(0.0, |sum, s| sum + handled[s.from] * tuples_per_input(topology, s)),
            };
            if rate > MAX_TUPLES_PER_S {
                return Err(diverging(topology, c));
            }
            growing = growing.or((rate > handled[c] * (1.0 + SETTLED)).then_some(c));
            handled[c] = rate;
        }
        if growing.is_none() {
            break;
        }
    }
    growing.map_or(Ok(handled), |component| Err(diverging(topology, component)))
}

/// Lowers the guessed shares of the streams that close cycles until the rates converge. It tries a tenth first.
pub fn damp_cycles(topology: &mut Topology, is_guessed: impl Fn(usize) -> bool) {
    let order = StreamOrder::of(topology);
    let streams = 0..topology.streams.len();
    let guessed: Vec<usize> = streams.filter(|&s| is_guessed(s) && order.closes_cycle(&topology.streams[s])).collect();
    for share in [1e-1, 1e-3, 1e-6, 0.0] {
        guessed.iter().for_each(|&s| topology.streams[s].share = share);
        if guessed.is_empty() || handled_per_s(topology, &order).is_ok() {
            return;
        }
    }
}

fn diverging(topology: &Topology, component: usize) -> Refusal {
    let message = format!(
        "the input of `{}` in `{}` grows without bound; a cycle must give back fewer tuples than it takes, so lower a \
         `selectivity` or a stream's `share`",
        topology.components[component].id, topology.name
    );
    Refusal::wrong("diverging_rates", message)
}
