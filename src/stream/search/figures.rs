//! What the search can minimise. Limits and objectives are figures alike: they differ only in which comes first.

use super::Search;
use super::spread::Unevenness;
use crate::stream::deployment::{CPU, MEMORY, Node};
use crate::stream::judge::{Balance, Crossing, Steady};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    /// The size of the executors that have no seat.
    Unseated,
    /// Moves and restarts beyond their budgets.
    Overdraft,
    /// How far what runs now breaks capacities and rules.
    Excess,
    /// How far bandwidths and the limits on imbalance, latency and recovery are exceeded.
    Breach,
    /// How far executors fall behind their input.
    Overload,
    /// Ackers that are bunched, and isolated nodes that are not used.
    Skew,
    Uneven(Unevenness),
    Moves,
    NodeTraffic,
    WorkerTraffic,
    RackTraffic,
    WorstLatency,
    TotalLatency,
    Nodes,
    Watts,
    Imbalance,
    Recovery,
    /// The time that executors work, which is less on fast nodes and as fast variants.
    Service,
}

#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub value: f64,
    /// Falls on the way to a lower value, where the value alone would give no sign.
    pub guide: f64,
}

impl From<f64> for Reading {
    fn from(value: f64) -> Self {
        Self { value, guide: 0.0 }
    }
}

impl Search<'_> {
    /// All but the first three figures need every executor seated.
    pub fn read(&mut self, figure: Figure) -> Reading {
        let state = &self.state;
        match figure {
            Figure::Unseated => {
                state.spend(self.movable.len());
                let sizes = self.movable.iter().map(|&row| state.waiting[row] as f64 * state.rows.rows[row].size);
                sizes.sum::<f64>().into()
            }
            Figure::Overdraft => {
                let beyond = |count: usize, most: Option<usize>| most.map_or(0, |most| count.saturating_sub(most));
                ((beyond(state.moves, self.max_moves) + beyond(state.restarts, self.max_restarts)) as f64).into()
            }
            Figure::Excess => state.excess().into(),
            Figure::Breach => self.breach(),
            Figure::Overload => self.sum_of(|steady| steady.overload).into(),
            Figure::Skew => {
                state.spend(state.tenancies.len());
                let isolated = state.wanted().filter_map(|t| Some((t, state.deployment.topologies[t].isolated_nodes?)));
                let unused: usize = isolated.map(|(t, nodes)| nodes.saturating_sub(state.tenancies[t].nodes)).sum();
                ((state.bunched + unused) as f64).into()
            }
            Figure::Uneven(measure) => measure.of(state).into(),
            Figure::Moves => Reading { value: state.moves as f64, guide: 0.3 * state.restarts as f64 },
            Figure::NodeTraffic => (state.kept.of_all - state.kept.on_node).into(),
            Figure::WorkerTraffic => (state.kept.of_all - state.kept.in_worker).into(),
            Figure::RackTraffic => state.wanted().map(|topology| state.between_racks(topology)).sum::<f64>().into(),
            Figure::WorstLatency => Reading {
                value: self.worst_of(|steady| steady.latency_ms),
                guide: self.sum_of(|steady| 0.3 * steady.latency_ms + 0.1 * steady.total_delay_ms),
            },
            Figure::TotalLatency => Reading {
                value: self.sum_of(|steady| steady.latency_ms),
                guide: self.sum_of(|steady| 0.1 * steady.total_delay_ms),
            },
            Figure::Nodes => self.over_used_nodes(|_, _| (1.0, 1.0)),
            Figure::Watts => self.over_used_nodes(|node, cpu| (node.watts(cpu), node.idle_watts)),
            Figure::Imbalance => {
                let Balance { largest_gap, deviation } = self.balance();
                Reading { value: largest_gap, guide: deviation * (self.state.hosts.len() as f64) }
            }
            Figure::Recovery => Reading {
                value: self.worst_of(|steady| steady.recovery_seconds),
                guide: self.sum_of(|steady| steady.recovery_seconds + 3.0 * steady.mean_recovery_seconds),
            },
            Figure::Service => {
                let workers =
                    state.tenancies.iter().flat_map(|tenancy| &tenancy.open).map(|&slot| &state.workers[slot]);
                let busy = workers.map(|worker| {
                    state.spend(worker.cells.len());
                    let busy = worker.cells.iter().map(|cell| cell.count as f64 * state.rows.kinds[cell.kind].busy);
                    busy.sum::<f64>() / state.deployment.nodes[worker.node].speed
                });
                busy.sum::<f64>().into()
            }
        }
    }

    /// As [`Self::read`], but with the judge's traffic, which knows how locality skews executors' loads.
    pub fn judged(&mut self, figure: Figure) -> f64 {
        let leaving: fn(&Crossing) -> f64 = match figure {
            Figure::NodeTraffic => |crossing| crossing.leaves_node,
            Figure::WorkerTraffic => |crossing| crossing.leaves_worker,
            Figure::RackTraffic => |crossing| crossing.leaves_rack,
            _ => return self.read(figure).value,
        };
        self.sum_of(|steady| steady.crossings.iter().map(|crossing| crossing.bytes_per_s * leaving(crossing)).sum())
    }

    /// Differences below this are errors of rounding.
    pub fn noise(&self, figure: Figure, value: f64) -> f64 {
        match figure {
            Figure::NodeTraffic | Figure::WorkerTraffic | Figure::RackTraffic => 1e-11 * self.state.kept.of_all.abs(),
            _ => 1e-11 * value.abs() + 1e-12,
        }
    }

    fn breach(&mut self) -> Reading {
        let (deployment, mut breach) = (self.state.deployment, Reading::default());
        let mut check = |value: f64, most: Option<f64>, guide: f64| {
            if let Some(most) = most.filter(|most| value > most * (1.0 + 1e-12) + 1e-9) {
                breach.value += ((value - most) / most.max(1e-3)).ln_1p();
                breach.guide += (guide / most.max(1e-3)).ln_1p();
            }
        };
        let limits = deployment.limits;
        if limits.max_imbalance.is_some() {
            let Balance { largest_gap, deviation } = self.balance();
            check(largest_gap, limits.max_imbalance, deviation * deployment.nodes.len() as f64);
        }
        let has_bandwidths = deployment.nodes.iter().any(|node| node.bandwidth_bytes_per_s.is_some());
        if has_bandwidths || limits.max_latency_ms.or(limits.max_recovery_seconds).is_some() {
            let mut bytes = vec![(0.0, 0.0); deployment.nodes.len()];
            self.state.spend(2 * bytes.len());
            for steady in self.steadies() {
                check(steady.latency_ms, limits.max_latency_ms, 0.1 * steady.total_delay_ms);
                check(steady.recovery_seconds, limits.max_recovery_seconds, 3.0 * steady.mean_recovery_seconds);
                for host in &steady.hosts {
                    bytes[host.node].0 += host.sent_bytes_per_s;
                    bytes[host.node].1 += host.received_bytes_per_s;
                }
            }
            for (node, (sent, received)) in deployment.nodes.iter().zip(bytes) {
                check(f64::max(sent, received), node.bandwidth_bytes_per_s, 0.0);
            }
        }
        breach
    }

    fn balance(&self) -> Balance {
        self.state.spend(2 * self.state.hosts.len());
        let nodes = self.state.deployment.nodes.iter().enumerate();
        let counted = nodes.filter(|(n, node)| node.schedulable || self.state.hosts[*n].executors > 0);
        Balance::of(counted.map(|(n, node)| node.utilization(self.state.cpu(n))))
    }

    /// `cost` gives what a node costs at a CPU load, and what switching it off would save. The guide rewards uneven
    /// loads, because a node is emptied step by step.
    fn over_used_nodes(&self, cost: impl Fn(&Node, f64) -> (f64, f64)) -> Reading {
        let (state, mut reading) = (&self.state, Reading::default());
        state.spend(3 * state.hosts.len());
        for (n, host) in state.hosts.iter().enumerate().filter(|(_, host)| host.executors > 0) {
            let fill = |resource| 1.0 - host.free[resource] / state.deployment.usable(n, resource).max(1e-9);
            let fill = fill(CPU).max(fill(MEMORY)).clamp(0.0, 1.0);
            let (now, saving) = cost(&state.deployment.nodes[n], state.cpu(n));
            reading.value += now;
            reading.guide -= 0.5 * saving * fill * fill;
        }
        reading
    }

    fn sum_of(&mut self, figure: impl Fn(&Steady) -> f64) -> f64 {
        self.steadies().map(figure).sum()
    }

    fn worst_of(&mut self, figure: impl Fn(&Steady) -> f64) -> f64 {
        self.steadies().map(figure).fold(0.0, f64::max)
    }

    /// The judge's own figures, renewed for the topologies that have changed.
    fn steadies(&mut self) -> impl Iterator<Item = &Steady> {
        let state = &mut self.state;
        state.spend(state.tenancies.len());
        for (t, topology) in state.deployment.topologies.iter().enumerate() {
            let tenancy = &state.tenancies[t];
            if tenancy.is_wanted && tenancy.steady.is_none() {
                let pairs: usize = topology.streams.iter().map(|stream| stream.pairs.len()).sum();
                let ends = topology.streams.iter().flat_map(|stream| [stream.from, stream.to]);
                let ends: usize = ends.map(|c| 20 + topology.components[c].parallelism).sum();
                let hops = if state.deployment.network.has_links() {
                    topology.streams.len() * tenancy.nodes.pow(2)
                } else {
                    0
                };
                state.spend(100 + 6 * topology.executor_count() + 3 * ends + 10 * pairs + hops / 2);
                let steady = Steady::of(self.judge, t, &state.layout(t), |_| 1.0);
                state.tenancies[t].steady = Some(steady);
            }
        }
        state.tenancies.iter().filter(|tenancy| tenancy.is_wanted).filter_map(|tenancy| tenancy.steady.as_ref())
    }
}
