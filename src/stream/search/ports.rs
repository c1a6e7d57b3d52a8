//! Streams as the search sees them: each executor has a share of one end.

use crate::stream::rates::Rates;
use crate::stream::routing::CONGESTED;
use crate::stream::topology::{Locality, Topology};

/// The two sides of a stream.
pub const SENDS: usize = 0;
pub const RECEIVES: usize = 1;

/// What both ends of a stream have in common.
#[derive(Clone, Copy)]
pub struct Channel {
    pub bytes_per_s: f64,
    pub locality: Locality,
    /// How many times their even share the receivers can carry.
    headroom: f64,
}

/// One executor's end of a stream.
#[derive(Clone, Copy)]
pub struct Port {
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
        let headroom = if locality == Locality::Worker { f64::INFINITY } else { CONGESTED / busy };
        Self { bytes_per_s: rates.bytes_per_s[s], locality, headroom }
    }

    /// Whether the share that is sent in a scope stays there, beside this share of the receivers.
    pub fn keeps(&self, sent: f64, received: f64) -> bool {
        self.locality != Locality::None && received > 0.0 && sent <= self.headroom * received
    }
}

impl Port {
    pub fn bytes_per_s(&self) -> f64 {
        self.share * self.channel.bytes_per_s
    }
}

/// By component and executor, for the streams that carry something and were not measured pair by pair.
pub fn ports(topology: &Topology, rates: &Rates, channels: &[Channel]) -> Vec<Vec<Vec<Port>>> {
    let mut ports: Vec<_> = topology.components.iter().map(|c| vec![Vec::new(); c.parallelism]).collect();
    for (s, (stream, &channel)) in topology.streams.iter().zip(channels).enumerate() {
        if channel.bytes_per_s == 0.0 || !stream.pairs.is_empty() {
            continue;
        }
        let [senders, receivers] = rates.ends(topology, stream);
        for (side, c, shares) in [(SENDS, stream.from, senders), (RECEIVES, stream.to, receivers)] {
            for (executor, share) in shares.into_iter().map(exact).enumerate().filter(|(_, share)| *share > 0.0) {
                ports[c][executor].push(Port { stream: s, side, share, channel });
            }
        }
    }
    ports
}

/// Rounds a share so that sums of such shares have no error, and return to exactly 0.
pub fn exact(share: f64) -> f64 {
    const GRAIN: f64 = (1_u64 << 48) as f64;
    (share * GRAIN).round() / GRAIN
}
