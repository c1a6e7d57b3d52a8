//! An order with the bytes that are live at each step, kept up to date as windows of it are rewritten.

use std::ops::Range;

use super::pareto::Figures;
use crate::schedule::dag::{TaskId, positions};
use crate::schedule::graph::Graph;
use crate::schedule::sequential::judge::switches;

/// The tasks at the positions from `start` on, in a new order.
#[derive(Clone, Default)]
pub struct Window {
    pub start: usize,
    pub tasks: Vec<TaskId>,
    /// Filled in by [`Profile::preview`].
    pub live: Vec<f64>,
}

impl Window {
    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.tasks.len()
    }

    /// Drops the tasks at either end that stand where they do in `order`.
    pub fn trim(&mut self, order: &[TaskId]) {
        let old = &order[self.span()];
        let same_end = self.tasks.iter().rev().zip(old.iter().rev()).take_while(|(new, old)| new == old).count();
        self.tasks.truncate(self.tasks.len() - same_end);
        let same_start = self.tasks.iter().zip(old).take_while(|(new, old)| new == old).count();
        self.tasks.drain(..same_start);
        self.start += same_start;
    }
}

#[derive(Clone)]
pub struct Profile<'a> {
    graph: &'a Graph,
    pub order: Vec<TaskId>,
    pub position: Vec<usize>,
    pub live: Vec<f64>,
    pub switches: usize,
    /// A position at which the peak is reached.
    pub peak_position: usize,
    outputs: Vec<Output>,
    previews: u64,
}

#[derive(Clone)]
struct Output {
    bytes: f64,
    /// The position of its last reader.
    last_read: usize,
    /// The last preview that saw a reader of this output.
    met_in: u64,
}

impl<'a> Profile<'a> {
    /// `order` must not be empty.
    pub fn new(graph: &'a Graph, order: &[TaskId]) -> Self {
        let mut profile = Self {
            graph,
            order: order.to_vec(),
            position: positions(order),
            live: vec![0.0; order.len()],
            switches: 0,
            peak_position: 0,
            outputs: graph.ids().map(|task| Output { bytes: graph.output(task), last_read: 0, met_in: 0 }).collect(),
            previews: 0,
        };
        let mut whole = Window { start: 0, tasks: order.to_vec(), live: Vec::new() };
        profile.preview(&mut whole, |_| true);
        profile.rewrite(&whole, switches(graph, order));
        profile
    }

    pub fn figures(&self) -> Figures {
        Figures { switches: self.switches, peak: self.live[self.peak_position] }
    }

    /// The switches if the window were rewritten, and the steps that counting them took.
    pub fn switches_with(&self, window: &Window) -> (usize, usize) {
        let Range { start, end } = window.span();
        let has_platform = |&task: &TaskId| self.graph.platform(task).is_some();
        let first = self.order[..start].iter().rposition(has_platform).unwrap_or(0);
        let last = self.order[end..].iter().position(has_platform).map_or(self.order.len(), |offset| end + offset + 1);
        let (before, after) = (&self.order[first..start], &self.order[end..last]);
        let count = |tasks: &[TaskId]| {
            let (mut current, mut runs) = (None, 0);
            for part in [before, tasks, after] {
                for &task in part {
                    let platform = self.graph.platform(task).or(current);
                    runs += usize::from(platform != current);
                    current = platform;
                }
            }
            runs
        };
        (self.switches + count(&window.tasks) - count(&self.order[start..end]), last - first)
    }

    /// Works out the window's live bytes from its last step back, until `goes_on` returns false.
    /// Returns the steps that it took.
    pub fn preview(&mut self, window: &mut Window, mut goes_on: impl FnMut(f64) -> bool) -> usize {
        let end = window.span().end;
        let mut held = self.order.get(end).map_or(0.0, |&next| self.live[end] - self.outputs[next].bytes);
        let mut steps = 0;
        self.previews += 1;
        window.live.resize(window.tasks.len(), 0.0);
        for (&task, live) in window.tasks.iter().zip(&mut window.live).rev() {
            let inputs = &self.graph.inputs[task];
            // An output is released by the first reader that the walk back meets, unless one comes after the window.
            for &input in inputs {
                let input = &mut self.outputs[input];
                let is_last_read = (input.last_read < end) & (input.met_in != self.previews);
                input.met_in = self.previews;
                held += input.bytes * f64::from(is_last_read);
            }
            let own = &self.outputs[task];
            let is_unread = (own.last_read < end) & (own.met_in != self.previews);
            *live = held + own.bytes * f64::from(is_unread);
            held = *live - own.bytes;
            steps += 2 + inputs.len();
            if !goes_on(*live) {
                break;
            }
        }
        steps
    }

    /// Takes over a window that has been previewed to its start. Returns the steps that it took.
    pub fn rewrite(&mut self, window: &Window, switches: usize) -> usize {
        let (span, peak) = (window.span(), self.live[self.peak_position]);
        self.order[span.clone()].copy_from_slice(&window.tasks);
        self.live[span.clone()].copy_from_slice(&window.live);
        self.switches = switches;
        for (position, &task) in span.clone().zip(&window.tasks) {
            self.position[task] = position;
            for &used in self.graph.inputs[task].iter().chain([&task]) {
                let last_read = &mut self.outputs[used].last_read;
                *last_read = if *last_read < span.end { position } else { *last_read };
            }
        }
        let highest = |positions: Range<usize>| {
            positions.fold(
                self.peak_position,
                |best, position| if self.live[position] > self.live[best] { position } else { best },
            )
        };
        let peak_position = highest(span.clone());
        let has_fallen = self.live[peak_position] < peak;
        self.peak_position = if has_fallen { highest(0..self.order.len()) } else { peak_position };
        4 * span.len() + usize::from(has_fallen) * self.order.len() / 2
    }
}
