//! Finding seats for executors that wait: one row at a time, a node at a time, or a whole topology.

use super::Search;
use super::state::Cell;
use crate::stream::topology::Locality;

/// How many rows or nodes are weighed for one choice.
const MOST_WEIGHED: usize = 48;

/// Room for some of a row's executors.
#[derive(Clone, Copy)]
pub struct Vacancy {
    pub slot: usize,
    pub kind: usize,
    pub room: usize,
}

/// How a node is filled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Filling {
    /// From a heavy stream outwards, by gain for each unit of size.
    Greedy,
    /// With the same share of every row. Locality-aware streams then stay on the node.
    Slice,
}

impl Search<'_> {
    /// Whether a row's executors may leave this node.
    pub fn may_leave(&self, row: usize, node: usize) -> bool {
        self.is_movable[row] && self.state.deployment.nodes[node].schedulable
    }

    pub fn lift(&mut self, slot: usize, Cell { kind, count }: Cell) {
        self.state.lift(slot, kind, count);
        self.lifted.push(self.state.rows.kinds[kind].row);
    }

    /// Lifts the cells that may move and that `which` accepts, and returns them.
    pub fn lift_from(&mut self, slot: usize, which: impl Fn(usize) -> bool) -> Vec<Cell> {
        let (worker, kinds) = (&self.state.workers[slot], &self.state.rows.kinds);
        let goes = |cell: &&Cell| self.may_leave(kinds[cell.kind].row, worker.node) && which(kinds[cell.kind].row);
        let cells: Vec<Cell> = worker.cells.iter().filter(goes).copied().collect();
        self.state.spend(10 + worker.cells.len());
        cells.iter().for_each(|&cell| self.lift(slot, cell));
        cells
    }

    pub fn lift_worker(&mut self, slot: usize) -> Vec<Cell> {
        self.lift_from(slot, |_| true)
    }

    pub fn lift_node(&mut self, node: usize) {
        for slot in self.state.hosts[node].open.clone() {
            self.lift_worker(slot);
        }
    }

    pub fn lift_topology(&mut self, topology: usize) {
        for slot in self.state.tenancies[topology].open.clone() {
            self.lift_worker(slot);
        }
    }

    /// In the worker that suits the row best, or else in a new one; as the fastest variant that fits.
    pub fn vacancy(&self, row: usize, node: usize) -> Option<Vacancy> {
        let (state, r) = (&self.state, &self.state.rows.rows[row]);
        state.cancel.check().ok()?;
        r.kinds.clone().find_map(|kind| {
            let on_node = Some(state.node_room(kind, node)).filter(|&room| room > 0)?;
            let vacancy = |slot| {
                Some(Vacancy { slot, kind, room: on_node.min(state.worker_room(kind, slot)) }).filter(|v| v.room > 0)
            };
            let by_affinity =
                |a: &Vacancy, b: &Vacancy| state.affinity(r, a.slot).total_cmp(&state.affinity(r, b.slot));
            let running = |is_spared: bool| {
                let own = state.workers_on(node, r.topology).filter(|&slot| self.is_spared(slot) == is_spared);
                own.filter_map(vacancy).max_by(by_affinity)
            };
            running(false).or_else(|| vacancy(state.opening(row, node)?)).or_else(|| running(true))
        })
    }

    /// Whether joining this worker would be one restart too many.
    fn is_spared(&self, slot: usize) -> bool {
        let worker = &self.state.workers[slot];
        worker.is_running && worker.changes == 0 && self.max_restarts.is_some_and(|most| self.state.restarts >= most)
    }

    fn take(&mut self, row: usize, Vacancy { slot, kind, room }: Vacancy) {
        self.state.put(slot, kind, room.min(self.state.waiting[row]));
    }

    /// Seats as many of a row as fit on a node.
    pub fn seat_on(&mut self, row: usize, node: usize) {
        while self.state.waiting[row] > 0
            && let Some(vacancy) = self.vacancy(row, node)
        {
            self.take(row, vacancy);
        }
    }

    /// Seats all that was lifted, most often on `first`, never on `avoided`. Returns whether all found a seat.
    pub fn settle(&mut self, first: Option<usize>, avoided: Option<usize>) -> bool {
        let mut lifted = std::mem::take(&mut self.lifted);
        let rows = &self.state.rows.rows;
        lifted.retain(|&row| self.state.waiting[row] > 0);
        lifted.sort_unstable_by(|&a, &b| rows[b].size.total_cmp(&rows[a].size).then(a.cmp(&b)));
        lifted.dedup();
        let mut is_settled = true;
        for &row in &lifted {
            if let Some(node) = first.filter(|_| self.dice.chance(0.8)) {
                self.seat_on(row, node);
            }
            while self.state.waiting[row] > 0
                && let Some(vacancy) = self.best_vacancy(row, avoided)
            {
                self.take(row, vacancy);
            }
            is_settled &= self.state.waiting[row] == 0;
            if !is_settled && !self.may_wait {
                break;
            }
        }
        lifted.clear();
        self.lifted = lifted;
        is_settled
    }

    /// Where the row runs now, else beside its topology, else on the roomiest of some other nodes.
    fn best_vacancy(&mut self, row: usize, avoided: Option<usize>) -> Option<Vacancy> {
        let (state, r) = (&self.state, &self.state.rows.rows[row]);
        let home = r.home.map(|home| home.node).filter(|&node| Some(node) != avoided);
        if let Some(found) = home.and_then(|node| self.vacancy(row, node)) {
            return Some(found);
        }
        let offset = self.dice.unit();
        let vacancy = |node| if Some(node) == avoided { None } else { self.vacancy(row, node) };
        let own = around(&state.tenancies[r.topology].open, offset).map(|&slot| state.workers[slot].node);
        let beside = own.filter_map(vacancy).take(MOST_WEIGHED).map(|found| (state.affinity(r, found.slot), found));
        if let Some((_, found)) = beside.max_by(|a, b| a.0.total_cmp(&b.0)) {
            return Some(found);
        }
        let others = around(&self.nodes, offset).copied().take_while(|_| state.has_spare_worker(r.topology));
        others.filter_map(vacancy).take(3).max_by_key(|found| found.room.min(state.waiting[row]))
    }

    /// Seats what waits of these rows on a node, a few executors at a time, until it is full.
    pub fn fill(&mut self, node: usize, rows: &[usize], filling: Filling) {
        // Small, so that it decides only where nothing attracts.
        const SEED: f64 = 1e-6;
        let mut candidates: Vec<(usize, f64)> = Vec::new();
        for &row in rows.iter().filter(|&&row| self.state.waiting[row] > 0) {
            candidates.push((row, self.dice.noise(1.5)));
        }
        self.state.spend(10 + rows.len());
        while !candidates.is_empty() && self.state.utilization(node) < self.ceiling {
            let mut best: Option<(f64, usize, Vacancy)> = None;
            let (mut at, mut weighed) = (self.dice.below(candidates.len().saturating_sub(MOST_WEIGHED) + 1), 0);
            while at < candidates.len() && weighed < MOST_WEIGHED {
                let (row, luck) = candidates[at];
                let Some(vacancy) = (self.state.waiting[row] > 0).then(|| self.vacancy(row, node)).flatten() else {
                    candidates.swap_remove(at);
                    continue;
                };
                let r = &self.state.rows.rows[row];
                let gain = match filling {
                    Filling::Greedy => (self.state.affinity(r, vacancy.slot) + SEED * luck * r.weight) / r.size,
                    Filling::Slice => self.state.waiting[row] as f64 / r.executors.len() as f64,
                };
                best = best.filter(|best| best.0 >= gain).or(Some((gain, row, vacancy)));
                (at, weighed) = (at + 1, weighed + 1);
            }
            if let Some((_, row, vacancy)) = best {
                let room = 1 + vacancy.room.min(self.state.waiting[row]) / 16;
                self.take(row, Vacancy { room, ..vacancy });
            }
        }
    }

    /// Seats a topology on the nodes that hold most of it, and its remainder on the smallest node that holds all that.
    /// Chance sways the choice of nodes by factors of up to e^`spread`.
    pub fn build(&mut self, topology: usize, spread: f64) {
        if self.state.is_spread(topology) {
            return self.spread(topology);
        }
        let rows = Vec::from_iter(self.state.rows.groups[topology].rows.clone());
        let mut ports = rows.iter().flat_map(|&row| &self.state.rows.rows[row].ports);
        let is_sliced = ports.any(|port| port.channel.locality != Locality::None) && self.dice.chance(0.5);
        let filling = if is_sliced { Filling::Slice } else { Filling::Greedy };
        for slot in self.state.tenancies[topology].open.clone() {
            self.fill(self.state.workers[slot].node, &rows, filling);
        }
        let mut untried: Vec<(usize, f64)> = self.nodes.iter().map(|&node| (node, self.dice.noise(spread))).collect();
        while let Some(needs) = self.needs_of_waiting(&rows)
            && self.state.has_spare_worker(topology)
            && !self.is_cancelled()
        {
            let state = &self.state;
            untried.retain(|&(node, _)| {
                state.utilization(node) < self.ceiling && state.has_free_slot(node) && state.admits(node, topology)
            });
            state.spend(8 * untried.len());
            let merit = |&(node, luck): &(usize, f64)| {
                let shares = state.hosts[node].free.iter().zip(&needs).filter(|(_, need)| **need > 0.0);
                let held = shares.map(|(free, need)| free / need).fold(1e9, f64::min);
                if held >= 1.0 { 1e9 + luck / held } else { held * luck }
            };
            let merits = untried.iter().map(merit).enumerate();
            let Some((at, _)) = merits.reduce(|best, next| if next.1 > best.1 { next } else { best }) else { break };
            self.fill(untried.remove(at).0, &rows, filling);
        }
        self.lifted.extend(rows);
    }

    /// The largest executors onto the largest nodes, with no thought of traffic.
    pub fn first_fit(&mut self, topology: usize) {
        let (rows, declared) = (self.state.rows, &self.state.deployment.nodes);
        let descending = |a: &Vec<f64>, b: &Vec<f64>| b.partial_cmp(a).unwrap_or(std::cmp::Ordering::Equal);
        let needs = |row: usize| &rows.kinds[rows.rows[row].kinds.start].needs;
        let (mut by_size, mut nodes) = (Vec::from_iter(rows.groups[topology].rows.clone()), self.nodes.clone());
        by_size.sort_by(|&a, &b| descending(needs(a), needs(b)));
        nodes.sort_by(|&a, &b| descending(&declared[a].capacity, &declared[b].capacity));
        for row in by_size {
            if self.state.waiting[row] > 0 && !self.is_cancelled() {
                nodes.iter().for_each(|&node| self.seat_on(row, node));
            }
        }
    }

    /// By resource, at the least. None if nothing waits.
    pub fn needs_of_waiting(&self, rows: &[usize]) -> Option<Vec<f64>> {
        let state = &self.state;
        state.spend(rows.len());
        let mut needs = None;
        for &row in rows.iter().filter(|&&row| state.waiting[row] > 0) {
            let kinds = &state.rows.kinds[state.rows.rows[row].kinds.clone()];
            for (resource, sum) in needs.get_or_insert_with(|| vec![0.0; kinds[0].needs.len()]).iter_mut().enumerate() {
                *sum += state.waiting[row] as f64
                    * kinds.iter().map(|kind| kind.needs[resource]).fold(f64::INFINITY, f64::min);
            }
        }
        needs
    }
}

/// All the items, starting `offset` of the way through them.
pub fn around<T>(items: &[T], offset: f64) -> impl Iterator<Item = &T> {
    let (before, after) = items.split_at((offset * items.len() as f64) as usize);
    after.iter().chain(before)
}
