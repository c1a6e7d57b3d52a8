//! Streams as the search sees them: each executor holds a share of a stream's sending or receiving end.

use crate::storm::rates::Rates;
use crate::storm::routing::CONGESTED;
use crate::storm::topology::{Locality, Topology};

/// The indexes of a stream's two sides.
pub const SENDS: usize = 0;
pub const RECEIVES: usize = 1;

/// The properties of a stream that both of its ends need.
#[derive(Clone, Copy)]
pub struct Channel {
    pub bytes_per_s: f64,
    pub locality: Locality,
    /// The multiple of their even share that the receivers can carry.
    headroom: f64,
}

/// One executor's end of a stream.
#[derive(Clone, Copy)]
pub struct Endpoint {
    pub stream: usize,
    pub side: usize,
    pub share: f64,
    pub channel: Channel,
}

impl Channel {
    pub fn of(topology: &Topology, rates: &Rates, s: usize) -> Self {
        let stream = &topology.streams[s];
        let (receiver, locality) = (&topology.components[stream.to], topology.locality(stream));
        let service_ms = receiver.variants.iter().map(|variant| variant.service_ms).fold(0.0, f64::max);
        let busy = rates.handled[stream.to] * service_ms / 1000.0 / receiver.parallelism as f64;
        let headroom = if locality == Locality::Worker || !rates.can_fill_queue[stream.to] {
            f64::INFINITY
        } else {
            CONGESTED / busy
        };
        Self { bytes_per_s: rates.bytes_per_s[s], locality, headroom }
    }

    /// Whether tuples stay in a worker, node or rack that holds these shares of the senders and the receivers.
    pub fn stays_local(&self, sent: f64, received: f64) -> bool {
        self.locality != Locality::None && received > 0.0 && sent <= self.headroom * received
    }
}

impl Endpoint {
    pub fn bytes_per_s(&self) -> f64 {
        self.share * self.channel.bytes_per_s
    }
}

/// The endpoints by component and executor. Idle streams have none, nor do those measured between pairs of executors.
pub fn endpoints(topology: &Topology, rates: &Rates, channels: &[Channel]) -> Vec<Vec<Vec<Endpoint>>> {
    let mut endpoints: Vec<_> = topology.components.iter().map(|c| vec![Vec::new(); c.parallelism]).collect();
    for (s, (stream, &channel)) in topology.streams.iter().zip(channels).enumerate() {
        if channel.bytes_per_s == 0.0 || !stream.pairs.is_empty() {
            continue;
        }
        let [senders, receivers] = rates.ends(topology, stream);
        for (side, c, shares) in [(SENDS, stream.from, senders), (RECEIVES, stream.to, receivers)] {
            for (executor, share) in shares.into_iter().map(quantized).enumerate().filter(|(_, share)| *share > 0.0) {
                endpoints[c][executor].push(Endpoint { stream: s, side, share, channel });
            }
        }
    }
    endpoints
}

/// Rounds a share to a multiple of 2^-48, so that adding and removing shares leaves no rounding error.
pub fn quantized(share: f64) -> f64 {
    const GRAIN: f64 = (1_u64 << 48) as f64;
    (share * GRAIN).round() / GRAIN
}
