//! The tuples that flow through a topology if nothing holds them back. No placement changes these.

use super::topology::{Grouping, Role, Stream, Topology};
use crate::refusal::Refusal;

/// Enough for a loop that gives back 99.7% of what it takes.
const MOST_ROUNDS: usize = 10_000;
const SETTLED: f64 = 1e-12;
const MOST_TUPLES_PER_S: f64 = 1e30;

/// In tuples a second.
#[derive(Clone, Debug)]
pub struct Rates {
    pub order: StreamOrder,
    /// By component: what a bolt receives, or a spout emits.
    pub handled: Vec<f64>,
    /// By stream: what it delivers, copies included.
    pub carried: Vec<f64>,
    /// By component and executor: its share of `handled`, if locality plays no part.
    pub shares: Vec<Vec<f64>>,
}

/// The components with each sender before its receivers, but for the streams that close a cycle.
#[derive(Clone, Debug)]
pub struct StreamOrder {
    pub components: Vec<usize>,
    /// By component: the streams that it reads.
    pub inputs: Vec<Vec<usize>>,
    position: Vec<usize>,
}

impl Rates {
    pub fn of(topology: &Topology) -> Result<Self, Refusal> {
        let order = StreamOrder::of(topology);
        let handled = settle(topology, &order)?;
        let carried: Vec<f64> = topology.streams.iter().map(|s| handled[s.from] * yield_of(topology, s)).collect();
        let shares = topology.components.iter().enumerate().map(|(c, component)| {
            let mut shares = vec![0.0; component.parallelism];
            if component.is_spout() || handled[c] == 0.0 {
                return (0..component.parallelism).map(|executor| component.key_share(executor)).collect();
            }
            for &s in &order.inputs[c] {
                let spread = topology.spread(&topology.streams[s]);
                shares.iter_mut().zip(spread).for_each(|(share, part)| *share += part * carried[s] / handled[c]);
            }
            shares
        });
        Ok(Self { shares: shares.collect(), order, handled, carried })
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

/// The tuples that a stream delivers for each one that its sender handles.
pub fn yield_of(topology: &Topology, stream: &Stream) -> f64 {
    let emitted = match topology.components[stream.from].role {
        Role::Bolt { selectivity } if !stream.acks => selectivity,
        _ => 1.0,
    };
    emitted * stream.share * topology.copies(stream)
}

/// One pass in stream order is exact without cycles. With them, passes repeat until nothing grows.
fn settle(topology: &Topology, order: &StreamOrder) -> Result<Vec<f64>, Refusal> {
    let mut handled = vec![0.0; topology.components.len()];
    let mut growing = None;
    for _ in 0..MOST_ROUNDS {
        growing = None;
        for &c in &order.components {
            let inputs = order.inputs[c].iter().map(|&s| &topology.streams[s]);
            let rate = match topology.components[c].role {
                Role::Spout { rate_per_s } => rate_per_s,
                Role::Bolt { .. } => inputs.fold(0.0, |sum, s| sum + handled[s.from] * yield_of(topology, s)),
            };
            if rate > MOST_TUPLES_PER_S {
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

fn diverging(topology: &Topology, component: usize) -> Refusal {
    let message = format!(
        "the input of `{}` in `{}` grows without bound; a cycle must give back fewer tuples than it takes, so lower a \
         `selectivity` or a stream's `share`",
        topology.components[component].id, topology.name
    );
    Refusal::wrong("diverging_rates", message)
}

impl StreamOrder {
    /// The reverse of the order in which a depth-first walk from the spouts leaves the components.
    pub fn of(topology: &Topology) -> Self {
        let count = topology.components.len();
        let (mut inputs, mut unwalked) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        for (s, stream) in topology.streams.iter().enumerate() {
            inputs[stream.to].push(s);
            unwalked[stream.from].push(stream.to);
        }
        let (mut seen, mut components) = (vec![false; count], Vec::with_capacity(count));
        let spouts = (0..count).rev().filter(|&c| topology.components[c].is_spout());
        for root in spouts.chain(0..count) {
            let mut path = Vec::from_iter((!std::mem::replace(&mut seen[root], true)).then_some(root));
            while let Some(&last) = path.last() {
                match unwalked[last].pop() {
                    Some(next) => path.extend((!std::mem::replace(&mut seen[next], true)).then_some(next)),
                    None => components.extend(path.pop()),
                }
            }
        }
        components.reverse();
        let mut position = vec![0; count];
        components.iter().enumerate().for_each(|(at, &c)| position[c] = at);
        Self { components, inputs, position }
    }

    pub fn closes_cycle(&self, stream: &Stream) -> bool {
        self.position[stream.to] <= self.position[stream.from]
    }
}
