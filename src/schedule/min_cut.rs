//! Minimum cuts, by Dinic's algorithm for the maximum flow.

use super::budget::Budget;
use super::lists::Lists;

/// The budget steps of one look at an arc. It is more than 1 because arcs lie scattered in memory.
const ARC_STEPS: usize = 3;

const UNREACHED: usize = usize::MAX;

pub struct Network {
    nodes: usize,
    /// Arc `i ^ 1` is the reverse of arc `i`.
    heads: Vec<usize>,
    room: Vec<f64>,
}

pub struct Cut {
    /// The capacity of the minimum cut, or less if the budget ran out.
    pub flow: f64,
    pub with_source: Vec<bool>,
}

impl Network {
    pub fn new(nodes: usize) -> Self {
        Self { nodes, heads: Vec::new(), room: Vec::new() }
    }

    /// A cut pays `capacity`, which may be infinite, for having `from` on the source's side and `to` on the other.
    pub fn connect(&mut self, from: usize, to: usize, capacity: f64) {
        if capacity > 0.0 {
            self.heads.extend([to, from]);
            self.room.extend([capacity, 0.0]);
        }
    }

    /// Some cut must be finite.
    pub fn cut(mut self, source: usize, sink: usize, budget: &mut Budget) -> Cut {
        let leaving = Lists::group(self.nodes, (0..self.heads.len()).map(|arc| (self.heads[arc ^ 1], arc)));
        budget.spend(2 * ARC_STEPS * self.heads.len());
        let mut flow = 0.0;
        loop {
            let levels = self.levels(&leaving, source);
            budget.spend(2 * ARC_STEPS * (self.nodes + self.heads.len()));
            if levels[sink] == UNREACHED || budget.is_spent() {
                return Cut { flow, with_source: levels.iter().map(|&level| level != UNREACHED).collect() };
            }
            flow += self.fill_shortest_paths(&leaving, &levels, (source, sink), budget);
        }
    }

    /// Each node's distance from the source, over arcs that have room.
    fn levels(&self, leaving: &Lists<usize>, source: usize) -> Vec<usize> {
        let mut levels = vec![UNREACHED; self.nodes];
        levels[source] = 0;
        let mut queue = std::collections::VecDeque::from([source]);
        while let Some(node) = queue.pop_front() {
            for &arc in &leaving[node] {
                if self.room[arc] > 0.0 && levels[self.heads[arc]] == UNREACHED {
                    levels[self.heads[arc]] = levels[node] + 1;
                    queue.push_back(self.heads[arc]);
                }
            }
        }
        levels
    }

    fn fill_shortest_paths(
        &mut self,
        leaving: &Lists<usize>,
        levels: &[usize],
        (source, sink): (usize, usize),
        budget: &mut Budget,
    ) -> f64 {
        let mut tried = vec![0; self.nodes];
        let mut path: Vec<usize> = Vec::new();
        let mut flow = 0.0;
        loop {
            let node = path.last().map_or(source, |&arc| self.heads[arc]);
            if node == sink {
                let narrowest = path.iter().map(|&arc| self.room[arc]).fold(f64::INFINITY, f64::min);
                flow += narrowest;
                budget.spend(2 * ARC_STEPS * path.len());
                for arc in path.drain(..) {
                    self.room[arc] -= narrowest;
                    self.room[arc ^ 1] += narrowest;
                }
                if budget.is_spent() {
                    return flow;
                }
            } else if let Some(&arc) = leaving[node].get(tried[node]) {
                if self.room[arc] > 0.0 && levels[self.heads[arc]] == levels[node] + 1 {
                    path.push(arc);
                } else {
                    tried[node] += 1;
                }
            } else if let Some(dead_end) = path.pop() {
                tried[self.heads[dead_end ^ 1]] += 1;
            } else {
                return flow;
            }
        }
    }
}
