//! A topological order of a topology's components, and the slowest path through them.

use super::topology::{Stream, Topology};

/// Orders the components so that senders come before receivers, except on streams that close a cycle.
#[derive(Clone, Debug)]
pub struct StreamOrder {
    pub components: Vec<usize>,
    /// The streams that each component reads.
    pub inputs: Vec<Vec<usize>>,
    position: Vec<usize>,
}

/// A path from a spout to the component that a tuple leaves last.
pub struct Path {
    /// The total time, in the unit of the times that the path was traced with.
    pub time: f64,
    pub components: Vec<usize>,
    /// The stream by which the slowest path reaches each component. None for a spout.
    pub entered_by: Vec<Option<usize>>,
}

impl StreamOrder {
    /// Uses the reverse postorder of a depth-first walk from the spouts.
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

    /// `stay` gives a tuple's time in a component. `delay` gives its time on a stream, or None if the stream is idle.
    /// Ack streams are left out, and a cycle is walked once. Ties go to the path with more components, and then to the
    /// first.
    pub fn slowest_path(
        &self,
        topology: &Topology,
        stay: impl Fn(usize) -> f64,
        mut delay: impl FnMut(usize) -> Option<f64>,
    ) -> Path {
        // The time and the length of the slowest path to the end of each component.
        let mut reach: Vec<Option<(f64, usize)>> = vec![None; self.components.len()];
        let (mut entered_by, mut last) = (vec![None; self.components.len()], None);
        for &c in &self.components {
            let mut arrival = topology.components[c].is_spout().then_some((0.0, 0));
            for &s in &self.inputs[c] {
                let stream = &topology.streams[s];
                let Some((time, length)) = reach[stream.from].filter(|_| !stream.acks) else { continue };
                let through = delay(s).map(|delay| (time + delay, length));
                if through > arrival {
                    (arrival, entered_by[c]) = (through, Some(s));
                }
            }
            reach[c] = arrival.map(|(time, length)| (time + stay(c), length + 1));
            if reach[c] > last.and_then(|last: usize| reach[last]) {
                last = Some(c);
            }
        }
        let sender = |&c: &usize| entered_by[c].map(|s| topology.streams[s].from);
        let mut components: Vec<usize> = std::iter::successors(last, sender).collect();
        components.reverse();
        Path { time: last.and_then(|last| reach[last]).map_or(0.0, |(time, _)| time), components, entered_by }
    }
}
