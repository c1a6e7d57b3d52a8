//! The hard limits: how many executors may go where.

use super::state::State;
use crate::stream::deployment::{CPU, Level, PLENTY, SLACK, fitting};
use crate::stream::topology::Demand;

impl State<'_> {
    /// In a slot that the kind's topology holds or may open.
    pub fn room(&self, kind: usize, slot: usize) -> usize {
        match self.node_room(kind, self.workers[slot].node) {
            0 => 0,
            room => room.min(self.worker_room(kind, slot)),
        }
    }

    pub fn node_room(&self, kind: usize, node: usize) -> usize {
        let host = &self.hosts[node];
        self.spend(1 + host.free.len());
        let seats = self.most_executors(node).saturating_sub(host.executors);
        let amounts = host.free.iter().zip(&self.rows.kinds[kind].needs);
        amounts.fold(seats, |room, (&free, &need)| room.min(fitting(free, need)))
    }

    /// What the heap and the rules allow.
    pub fn worker_room(&self, kind: usize, slot: usize) -> usize {
        let heap = fitting(self.heap_limit(kind) - self.workers[slot].heap, self.rows.memory(kind));
        if heap == 0 { 0 } else { heap.min(self.rule_room(kind, slot).max(0) as usize) }
    }

    /// In one worker, if the node were empty.
    pub fn room_when_empty(&self, kind: usize, node: usize) -> usize {
        let most = self.most_executors(node).min(fitting(self.heap_limit(kind), self.rows.memory(kind)));
        let needs = self.rows.kinds[kind].needs.iter().enumerate();
        needs.fold(most, |room, (resource, &need)| room.min(fitting(self.deployment.usable(node, resource), need)))
    }

    pub fn heap_limit(&self, kind: usize) -> f64 {
        self.deployment.topologies[self.rows.row_of(kind).topology].worker_heap_mb.unwrap_or(f64::INFINITY)
    }

    pub fn most_executors(&self, node: usize) -> usize {
        if self.deployment.nodes[node].schedulable {
            self.deployment.limits.max_executors_per_node.unwrap_or(PLENTY)
        } else {
            0
        }
    }

    /// Below zero by the number of executors with which a rule is broken here already.
    pub fn rule_room(&self, kind: usize, slot: usize) -> isize {
        let row = self.rows.row_of(kind);
        let mut room = PLENTY as isize;
        for rule in row.rules.iter().map(|&rule| &self.deployment.topologies[row.topology].rules[rule]) {
            if self.cancel.check().is_err() {
                return 0;
            }
            let mut counted = 0;
            for &other in &self.tenancies[row.topology].open {
                self.spend(1);
                if self.share_scope(rule.level, slot, other) == (rule.demand == Demand::Together) {
                    continue;
                }
                self.spend(2 * self.workers[other].cells.len());
                for cell in &self.workers[other].cells {
                    let component = self.rows.row_of(cell.kind).component;
                    let counts = match rule.demand {
                        Demand::Spread(_) => component == row.component,
                        Demand::Apart if component == row.component => false,
                        Demand::Apart | Demand::Together => rule.components.binary_search(&component).is_ok(),
                    };
                    counted += if counts { cell.count as isize } else { 0 };
                }
            }
            room = room.min(match rule.demand {
                Demand::Spread(most) => most as isize - counted,
                _ if counted > 0 => -counted,
                _ => room,
            });
        }
        room
    }

    fn share_scope(&self, level: Level, a: usize, b: usize) -> bool {
        let node = |slot: usize| self.workers[slot].node;
        match level {
            Level::Worker => a == b,
            Level::Node => node(a) == node(b),
            Level::Rack => self.deployment.nodes[node(a)].rack == self.deployment.nodes[node(b)].rack,
        }
    }

    /// What is taken of a node.
    pub fn cpu(&self, node: usize) -> f64 {
        self.deployment.usable(node, CPU) - self.hosts[node].free[CPU]
    }

    pub fn utilization(&self, node: usize) -> f64 {
        self.deployment.nodes[node].utilization(self.cpu(node))
    }

    pub fn has_spare_worker(&self, topology: usize) -> bool {
        self.tenancies[topology].open.len() < self.deployment.topologies[topology].workers
    }

    pub fn has_free_slot(&self, node: usize) -> bool {
        self.hosts[node].open.len() < self.deployment.nodes[node].slots
    }

    /// A slot in which a row's topology may start another worker.
    pub fn opening(&self, row: usize, node: usize) -> Option<usize> {
        let topology = self.rows.rows[row].topology;
        self.spend(2 + self.hosts[node].open.len());
        if !(self.has_spare_worker(topology) && self.has_free_slot(node) && self.admits(node, topology)) {
            return None;
        }
        let home = self.rows.rows[row].home.filter(|home| home.node == node);
        let first = self.hosts[node].first_slot;
        let free =
            || (first..first + self.deployment.nodes[node].slots).filter(|&slot| self.workers[slot].topology.is_none());
        // The slot of a worker that runs now is left for it to return to.
        let own = home.map(|home| first + home.slot).filter(|&slot| self.workers[slot].topology.is_none());
        own.or_else(|| free().find(|&slot| !self.workers[slot].is_running)).or_else(|| free().next())
    }

    /// Whether isolation and the owners' pools let a topology onto a node.
    pub fn admits(&self, node: usize, topology: usize) -> bool {
        let deployment = self.deployment;
        let tenant = deployment.tenant(topology);
        let is_new = || self.workers_on(node, topology).next().is_none();
        let is_full = |most| self.tenancies[topology].nodes >= most && is_new();
        let pool_is_full =
            |(owner, most): (usize, usize)| self.pool_nodes[owner] >= most && !self.is_in_pool(node, owner);
        deployment.nodes[node].schedulable
            && self.guests(node).all(|guest| deployment.tenant(guest) == tenant)
            && !deployment.topologies[topology].isolated_nodes.is_some_and(is_full)
            && !deployment.pool(topology).is_some_and(pool_is_full)
    }

    /// How far the hard limits are broken. Only what runs now can break them: no move does.
    pub fn excess(&self) -> f64 {
        // A count of one, against shares of a capacity.
        const EACH: f64 = 0.1;
        let deployment = self.deployment;
        let beyond = |count: usize, most: Option<usize>| EACH * count.saturating_sub(most.unwrap_or(PLENTY)) as f64;
        let overflow = |over: f64, capacity: f64| if over > SLACK { over / capacity.max(1.0) } else { 0.0 };
        let mut excess = 0.0;
        for (node, host) in self.hosts.iter().enumerate().filter(|(_, host)| host.executors > 0) {
            let capacities = host.free.iter().zip(&deployment.nodes[node].capacity);
            excess += capacities.map(|(free, &capacity)| overflow(-free, capacity)).sum::<f64>();
            excess += beyond(host.executors, deployment.limits.max_executors_per_node);
            let first = self.guests(node).next().map(|guest| deployment.tenant(guest));
            let is_mixed = self.guests(node).any(|guest| Some(deployment.tenant(guest)) != first);
            excess += if is_mixed { 1.0 + EACH * host.open.len() as f64 } else { 0.0 };
        }
        for (topology, tenancy) in deployment.topologies.iter().zip(&self.tenancies) {
            excess +=
                beyond(tenancy.open.len(), Some(topology.workers)) + beyond(tenancy.nodes, topology.isolated_nodes);
            for (slot, worker) in tenancy.open.iter().map(|&slot| (slot, &self.workers[slot])) {
                excess += topology.worker_heap_mb.map_or(0.0, |most| overflow(worker.heap - most, most));
                let ruled = worker.cells.iter().filter(|_| !topology.rules.is_empty());
                excess += EACH * ruled.map(|cell| (-self.rule_room(cell.kind, slot)).max(0) as f64).sum::<f64>();
            }
            self.spend(1 + 2 * tenancy.open.len());
        }
        self.spend(4 * self.hosts.len());
        let pools = deployment.owners.iter().zip(&self.pool_nodes);
        pools.fold(excess, |excess, (owner, &nodes)| excess + beyond(nodes, owner.max_nodes))
    }
}
