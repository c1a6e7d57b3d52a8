//! A placement under change, with the counts that the search reads kept up to date.

use std::cell::Cell as Counter;

use super::journal::{Change, Journal};
use super::rows::Rows;
use super::traffic::Kept;
use crate::cancel::Cancel;
use crate::stream::deployment::Deployment;
use crate::stream::judge::Steady;

/// A worker is known by its slot, and the slots of all nodes are numbered through.
pub struct State<'a> {
    pub deployment: &'a Deployment,
    pub rows: &'a Rows,
    pub cancel: &'a Cancel,
    pub workers: Vec<Worker>,
    pub hosts: Vec<Host>,
    /// By topology.
    pub tenancies: Vec<Tenancy>,
    /// By owner: the nodes of its pool.
    pub pool_nodes: Vec<usize>,
    /// By row: the executors that should have a seat and have none.
    pub waiting: Vec<usize>,
    /// By row: where an executor was last put. It locates the rows of one.
    pub last_slot: Vec<usize>,
    pub kept: Kept,
    /// Executors that are not where they run now, and the running workers that have changed.
    pub moves: usize,
    pub restarts: usize,
    /// Ackers beyond a worker's fair number.
    pub bunched: usize,
    pub journal: Journal,
    /// The steps that have yet to be charged to a budget.
    work: Counter<usize>,
}

#[derive(Clone, Default)]
pub struct Worker {
    pub node: usize,
    /// None while the slot is free.
    pub topology: Option<usize>,
    pub cells: Vec<Cell>,
    pub heap: f64,
    /// By stream and side: the share that is here.
    pub ends: Vec<[f64; 2]>,
    /// Whether a worker runs in this slot now, and how many executors have since joined or left it.
    pub is_running: bool,
    pub changes: usize,
    ackers: usize,
}

/// The executors of one kind in a worker.
#[derive(Clone, Copy)]
pub struct Cell {
    pub kind: usize,
    pub count: usize,
}

/// What is taken of a node.
pub struct Host {
    pub first_slot: usize,
    /// The slots in use.
    pub open: Vec<usize>,
    /// By resource.
    pub free: Vec<f64>,
    pub executors: usize,
}

/// Where one topology runs.
#[derive(Default)]
pub struct Tenancy {
    /// If not, it has no seats and waits for none.
    pub is_wanted: bool,
    /// Its workers' slots.
    pub open: Vec<usize>,
    pub nodes: usize,
    /// Forgotten at every change.
    pub steady: Option<Steady>,
    /// Zeroed `ends` of workers that have closed.
    spare_ends: Vec<Vec<[f64; 2]>>,
}

impl<'a> State<'a> {
    /// With everything where it runs now, whether or not it fits there.
    pub fn new(deployment: &'a Deployment, rows: &'a Rows, cancel: &'a Cancel) -> Self {
        let (mut workers, mut hosts) = (Vec::new(), Vec::new());
        for (node, declared) in deployment.nodes.iter().enumerate() {
            let free = (0..deployment.resources.len()).map(|resource| deployment.usable(node, resource)).collect();
            hosts.push(Host { first_slot: workers.len(), open: Vec::new(), free, executors: 0 });
            workers.extend(std::iter::repeat_n(Worker { node, ..Worker::default() }, declared.slots));
        }
        let mut state = Self {
            deployment,
            rows,
            cancel,
            workers,
            hosts,
            tenancies: deployment.topologies.iter().map(|_| Tenancy::default()).collect(),
            pool_nodes: vec![0; deployment.owners.len()],
            waiting: vec![0; rows.rows.len()],
            last_slot: vec![0; rows.rows.len()],
            kept: Kept::default(),
            moves: 0,
            restarts: 0,
            bunched: 0,
            journal: Journal::default(),
            work: Counter::new(0),
        };
        (0..deployment.topologies.len()).for_each(|topology| state.want(topology, true));
        let homes: Vec<_> = (0..rows.rows.len()).filter_map(|row| Some((row, state.home(row)?))).collect();
        for &(row, (slot, _)) in &homes {
            state.restarts += usize::from(!std::mem::replace(&mut state.workers[slot].is_running, true));
            state.workers[slot].changes += state.waiting[row];
        }
        homes.into_iter().for_each(|(row, (slot, kind))| state.put(slot, kind, state.waiting[row]));
        state.commit();
        state
    }

    /// The slot in which a row runs now, and as which kind.
    pub fn home(&self, row: usize) -> Option<(usize, usize)> {
        let home = self.rows.rows[row].home?;
        Some((self.hosts[home.node].first_slot + home.slot, self.rows.home_kind(row)?))
    }

    /// This cannot be undone.
    pub fn want(&mut self, topology: usize, is_wanted: bool) {
        if self.tenancies[topology].is_wanted == is_wanted {
            return;
        }
        while let Some(&slot) = self.tenancies[topology].open.last() {
            let Cell { kind, count } = self.workers[slot].cells[0];
            self.lift(slot, kind, count);
        }
        self.tenancies[topology].is_wanted = is_wanted;
        let (group, sign) = (&self.rows.groups[topology], if is_wanted { 1 } else { -1 });
        for row in group.rows.clone() {
            let by = sign * self.rows.rows[row].executors.len() as isize;
            add(&mut self.waiting[row], by);
            add(&mut self.moves, if self.rows.rows[row].home.is_some() { by } else { 0 });
        }
        self.kept.of_all += sign as f64 * group.bytes_per_s;
        self.commit();
    }

    pub fn wanted(&self) -> impl Iterator<Item = usize> {
        (0..self.tenancies.len()).filter(|&topology| self.tenancies[topology].is_wanted)
    }

    /// Counts steps for the budget.
    pub fn spend(&self, steps: usize) {
        self.work.set(self.work.get() + steps);
    }

    pub fn take_spent(&self) -> usize {
        self.work.take()
    }

    /// Without a record in the journal.
    pub fn apply(&mut self, Change { slot, kind, by }: Change) {
        let rows = self.rows;
        let (r, row) = (rows.kinds[kind].row, rows.row_of(kind));
        if self.workers[slot].topology.is_none() {
            self.open(slot, row.topology);
        }
        self.shift_traffic(slot, row, by as f64);
        let is_home = row.home.is_some() && self.home(r) == Some((slot, kind));
        let worker = &mut self.workers[slot];
        self.work.set(self.work.get() + 8 + 2 * row.ports.len() + row.partners.len() + worker.cells.len() / 2);
        match worker.cells.iter().position(|cell| cell.kind == kind) {
            Some(at) if worker.cells[at].count as isize == -by => drop(worker.cells.swap_remove(at)),
            Some(at) => add(&mut worker.cells[at].count, by),
            None => worker.cells.push(Cell { kind, count: by as usize }),
        }
        worker.heap += by as f64 * rows.memory(kind);
        if row.is_acker {
            let fair = rows.groups[row.topology].ackers_each;
            self.bunched -= worker.ackers.saturating_sub(fair);
            add(&mut worker.ackers, by);
            self.bunched += worker.ackers.saturating_sub(fair);
        }
        if worker.is_running {
            self.restarts -= usize::from(worker.changes > 0);
            add(&mut worker.changes, if is_home { -by } else { by });
            self.restarts += usize::from(worker.changes > 0);
            add(&mut self.moves, if is_home { -by } else { 0 });
        }
        let host = &mut self.hosts[worker.node];
        host.free.iter_mut().zip(&rows.kinds[kind].needs).for_each(|(free, need)| *free -= by as f64 * need);
        add(&mut host.executors, by);
        add(&mut self.waiting[r], -by);
        self.last_slot[r] = slot;
        self.tenancies[row.topology].steady = None;
        if worker.cells.is_empty() {
            self.close(slot, row.topology);
        }
    }

    fn open(&mut self, slot: usize, topology: usize) {
        let node = self.workers[slot].node;
        self.count_node(node, topology, 1);
        let (worker, tenancy) = (&mut self.workers[slot], &mut self.tenancies[topology]);
        let streams = self.deployment.topologies[topology].streams.len();
        worker.ends = tenancy.spare_ends.pop().unwrap_or_else(|| vec![[0.0; 2]; streams]);
        worker.topology = Some(topology);
        tenancy.open.push(slot);
        self.hosts[node].open.push(slot);
    }

    fn close(&mut self, slot: usize, topology: usize) {
        let (worker, tenancy) = (&mut self.workers[slot], &mut self.tenancies[topology]);
        let node = worker.node;
        (worker.topology, worker.heap) = (None, 0.0);
        tenancy.spare_ends.push(std::mem::take(&mut worker.ends));
        self.work.set(self.work.get() + tenancy.open.len() / 4);
        for open in [&mut tenancy.open, &mut self.hosts[node].open] {
            open.iter().rposition(|&other| other == slot).map(|at| open.swap_remove(at));
        }
        if self.hosts[node].open.is_empty() {
            let free = self.hosts[node].free.iter_mut().enumerate();
            free.for_each(|(resource, free)| *free = self.deployment.usable(node, resource));
        }
        self.count_node(node, topology, -1);
    }

    /// Called while the worker that opens or closes is not among the node's.
    fn count_node(&mut self, node: usize, topology: usize, by: isize) {
        if self.workers_on(node, topology).next().is_none() {
            add(&mut self.tenancies[topology].nodes, by);
        }
        if let Some((owner, _)) = self.deployment.pool(topology).filter(|&(owner, _)| !self.is_in_pool(node, owner)) {
            add(&mut self.pool_nodes[owner], by);
        }
    }

    /// The slots of a topology's workers on a node.
    pub fn workers_on(&self, node: usize, topology: usize) -> impl Iterator<Item = usize> {
        self.hosts[node].open.iter().copied().filter(move |&slot| self.workers[slot].topology == Some(topology))
    }

    /// The topology of each worker on a node.
    pub fn guests(&self, node: usize) -> impl Iterator<Item = usize> {
        self.hosts[node].open.iter().filter_map(|&slot| self.workers[slot].topology)
    }

    pub fn is_in_pool(&self, node: usize, owner: usize) -> bool {
        self.guests(node).any(|guest| self.deployment.topologies[guest].owner == Some(owner))
    }
}

fn add(count: &mut usize, by: isize) {
    *count = count.strict_add_signed(by);
}
