//! The order in which tuples pass through a topology's components, and the slowest of their paths.

use super::topology::{Stream, Topology};

/// The components with each sender before its receivers, but for the streams that close a cycle.
#[derive(Clone, Debug)]
pub struct StreamOrder {
    pub components: Vec<usize>,
    /// By component: the streams that it reads.
    pub inputs: Vec<Vec<usize>>,
    position: Vec<usize>,
}

/// From a spout to the component that a tuple leaves last.
pub struct Path {
    /// In the unit of the stays and delays that it was traced with.
    pub time: f64,
    pub components: Vec<usize>,
    /// By component: the stream that leads to it. None for a spout.
    pub entered_by: Vec<Option<usize>>,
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

    /// `stay` is a tuple's time in a component, and `delay` its time on a stream, or None if it never goes that way.
    /// Acks are on no tuple's path, and a cycle is walked once. Of equally slow paths the longer counts, then the first.
    pub fn slowest_path(
        &self,
        topology: &Topology,
        stay: impl Fn(usize) -> f64,
        mut delay: impl FnMut(usize) -> Option<f64>,
    ) -> Path {
        // By component: the time and the number of components up to its end.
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
