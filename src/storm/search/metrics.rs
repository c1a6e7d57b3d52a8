//! What the search can minimise. Limits and objectives are both metrics, and differ only in their order.

use super::constraints::Constraints;
use super::draft::Draft;
use super::spread::Unevenness;
use super::state::State;
use super::traffic::between_racks;
use crate::storm::deployment::{CPU, MEMORY, Node};
use crate::storm::judge::{Balance, LinkLoad, Saturation, SteadyState, StreamTraffic};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// The total size of the executors that have no worker.
    Unplaced,
    /// The moves and restarts beyond their budgets.
    OverBudget,
    /// How badly the running placement breaks capacities and rules.
    HardViolation,
    /// How far bandwidths and the limits on imbalance, latency and recovery are exceeded.
    SoftViolation,
    /// The same without the bandwidths.
    LimitViolation,
    /// How near the topologies are to their first bottlenecks.
    Saturation,
    /// How far executors fall behind their input.
    Overload,
    /// How far the shuffles of spread topologies overload the receivers that are nearest to their senders.
    Funnelling,
    /// Ackers beyond their workers' fair shares, and isolated nodes that are left unused.
    Bunching,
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
    /// The total time that executors are busy, which is lower on fast nodes and for fast variants.
    BusyTime,
}

#[derive(Clone, Copy, Default)]
pub struct Score {
    pub value: f64,
    /// A smoother term that shows progress where `value` is flat, such as while a node is being emptied.
    pub guide: f64,
}

impl From<f64> for Score {
    fn from(value: f64) -> Self {
        Self { value, guide: 0.0 }
    }
}

impl Metric {
    /// Scores the draft. Only the first three metrics allow executors without a worker.
    pub fn score(self, draft: &mut Draft) -> Score {
        let Draft { state, scope, .. } = draft;
        match self {
            Self::Unplaced => {
                state.count_steps(scope.movable.len());
                scope.movable.iter().map(|&g| state.waiting[g] as f64 * state.groups[g].size).sum::<f64>().into()
            }
            Self::OverBudget => {
                let beyond = |count: usize, max: Option<usize>| max.map_or(0, |max| count.saturating_sub(max));
                ((beyond(state.moves, scope.max_moves) + beyond(state.restarts, scope.max_restarts)) as f64).into()
            }
            Self::HardViolation => Constraints(state).violation().into(),
            Self::SoftViolation => soft_violation(state, true),
            Self::LimitViolation => soft_violation(state, false),
            Self::Saturation => {
                state.count_steps(2 * state.nodes.len());
                let Saturation { excess, smoothed, .. } = Saturation::of(state.deployment, steady_states(state));
                Score { value: excess, guide: smoothed }
            }
            Self::Overload => sum_of(state, |steady| steady.overload).into(),
            Self::Funnelling => {
                let admitted = Vec::from_iter(state.admitted().map(|topology| state.is_spread(topology)));
                let spread = steady_states(state).zip(admitted).filter(|(_, is_spread)| *is_spread);
                spread.map(|(steady, _)| steady.funnelling).sum::<f64>().into()
            }
            Self::Bunching => {
                state.count_steps(state.topologies.len());
                let isolated =
                    state.admitted().filter_map(|t| Some((t, state.deployment.topologies[t].isolated_nodes?)));
                let unused: usize = isolated.map(|(t, nodes)| nodes.saturating_sub(state.topologies[t].nodes)).sum();
                ((state.extra_ackers + unused) as f64).into()
            }
            Self::Uneven(measure) => measure.of(state).into(),
            Self::Moves => Score { value: state.moves as f64, guide: 0.3 * state.restarts as f64 },
            Self::NodeTraffic => (state.local.total - state.local.on_node).into(),
            Self::WorkerTraffic => (state.local.total - state.local.in_worker).into(),
            Self::RackTraffic => state.admitted().map(|topology| between_racks(state, topology)).sum::<f64>().into(),
            Self::WorstLatency => Score {
                value: max_of(state, |steady| steady.latency_ms),
                guide: sum_of(state, |steady| 0.3 * steady.latency_ms + 0.1 * steady.total_delay_ms),
            },
            Self::TotalLatency => Score {
                value: sum_of(state, |steady| steady.latency_ms),
                guide: sum_of(state, |steady| 0.1 * steady.total_delay_ms),
            },
            Self::Nodes => cost_of_used_nodes(state, |_, _| (1.0, 1.0)),
            Self::Watts => cost_of_used_nodes(state, |node, cpu| (node.watts(cpu), node.idle_watts)),
            Self::Imbalance => {
                let Balance { largest_gap, deviation } = balance(state);
                Score { value: largest_gap, guide: deviation * (state.nodes.len() as f64) }
            }
            Self::Recovery => Score {
                value: max_of(state, |steady| steady.recovery_seconds),
                guide: sum_of(state, |steady| steady.recovery_seconds + 3.0 * steady.mean_recovery_seconds),
            },
            Self::BusyTime => busy_time(state).into(),
        }
    }

    /// The metric's value with the judge's traffic, which is slower than the estimate but sees uneven loads.
    pub fn exact_value(self, draft: &mut Draft) -> f64 {
        let leaving: fn(&StreamTraffic) -> f64 = match self {
            Self::NodeTraffic => |stream| stream.leaves_node,
            Self::WorkerTraffic => |stream| stream.leaves_worker,
            Self::RackTraffic => |stream| stream.leaves_rack,
            _ => return self.score(draft).value,
        };
        sum_of(&mut draft.state, |steady| {
            steady.traffic.iter().map(|stream| stream.bytes_per_s * leaving(stream)).sum()
        })
    }

    /// Differences from `value` that are smaller than this are rounding errors.
    pub fn epsilon(self, state: &State, value: f64) -> f64 {
        match self {
            Self::NodeTraffic | Self::WorkerTraffic | Self::RackTraffic => 1e-11 * state.local.total.abs(),
            _ => 1e-11 * value.abs() + 1e-12,
        }
    }

    /// Whether lowering it means levelling the nodes' CPU loads.
    pub fn levels_load(self, state: &State) -> bool {
        self == Self::Imbalance || (self == Self::SoftViolation && state.deployment.limits.max_imbalance.is_some())
    }
}

fn soft_violation(state: &mut State, with_bandwidths: bool) -> Score {
    let (deployment, mut score) = (state.deployment, Score::default());
    let mut check = |value: f64, max: Option<f64>, guide: f64| {
        if let Some(max) = max.filter(|max| value > max * (1.0 + 1e-12) + 1e-9) {
            score.value += ((value - max) / max.max(1e-3)).ln_1p();
            score.guide += (guide / max.max(1e-3)).ln_1p();
        }
    };
    let limits = deployment.limits;
    if limits.max_imbalance.is_some() {
        let Balance { largest_gap, deviation } = balance(state);
        check(largest_gap, limits.max_imbalance, deviation * deployment.nodes.len() as f64);
    }
    let has_bandwidths = with_bandwidths && deployment.nodes.iter().any(|node| node.bandwidth_bytes_per_s.is_some());
    if has_bandwidths || limits.max_latency_ms.or(limits.max_recovery_seconds).is_some() {
        let mut bytes = vec![LinkLoad::default(); deployment.nodes.len()];
        state.count_steps(2 * bytes.len());
        for steady in steady_states(state) {
            check(steady.latency_ms, limits.max_latency_ms, 0.1 * steady.total_delay_ms);
            check(steady.recovery_seconds, limits.max_recovery_seconds, 3.0 * steady.mean_recovery_seconds);
            steady.hosts.iter().for_each(|host| bytes[host.node] += host.link);
        }
        for (node, link) in deployment.nodes.iter().zip(bytes).filter(|_| has_bandwidths) {
            check(link.busier_direction(), node.bandwidth_bytes_per_s, 0.0);
        }
    }
    score
}

fn balance(state: &State) -> Balance {
    state.count_steps(2 * state.nodes.len());
    let nodes = state.deployment.nodes.iter().enumerate();
    let counted = nodes.filter(|(n, node)| node.schedulable || state.nodes[*n].executors > 0);
    Balance::of(counted.map(|(n, _)| state.utilization(n)))
}

/// `cost` returns what a node costs at a CPU load, and what switching it off would save. The guide rewards uneven
/// loads, because a node can only be emptied one move at a time.
fn cost_of_used_nodes(state: &State, cost: impl Fn(&Node, f64) -> (f64, f64)) -> Score {
    let mut score = Score::default();
    state.count_steps(3 * state.nodes.len());
    for (n, node) in state.nodes.iter().enumerate().filter(|(_, node)| node.executors > 0) {
        let fill = |resource| 1.0 - node.free[resource] / state.deployment.usable(n, resource).max(1e-9);
        let fill = fill(CPU).max(fill(MEMORY)).clamp(0.0, 1.0);
        let (now, saving) = cost(&state.deployment.nodes[n], state.used_cpu(n));
        score.value += now;
        score.guide -= 0.5 * saving * fill * fill;
    }
    score
}

fn busy_time(state: &State) -> f64 {
    let workers = state.topologies.iter().flat_map(|topology| &topology.slots).map(|&slot| &state.workers[slot]);
    let busy = workers.map(|worker| {
        state.count_steps(worker.batches.len());
        let busy = worker.batches.iter().map(|batch| batch.count as f64 * state.groups.profiles[batch.profile].busy);
        busy.sum::<f64>() / state.deployment.nodes[worker.node].speed
    });
    busy.sum()
}

fn sum_of(state: &mut State, figure: impl Fn(&SteadyState) -> f64) -> f64 {
    steady_states(state).map(figure).sum()
}

fn max_of(state: &mut State, figure: impl Fn(&SteadyState) -> f64) -> f64 {
    steady_states(state).map(figure).fold(0.0, f64::max)
}

/// The judge's figures for the admitted topologies. Only those that have changed are computed again.
fn steady_states<'s>(state: &'s mut State) -> impl Iterator<Item = &'s SteadyState> + Clone + use<'s> {
    state.count_steps(state.topologies.len());
    for (t, topology) in state.deployment.topologies.iter().enumerate() {
        let placed = &state.topologies[t];
        if placed.is_admitted && placed.steady.is_none() {
            let pairs: usize = topology.streams.iter().map(|stream| stream.pairs.len()).sum();
            let ends = topology.streams.iter().flat_map(|stream| [stream.from, stream.to]);
            let ends: usize = ends.map(|c| 20 + topology.components[c].parallelism).sum();
            let hops =
                if state.deployment.network.has_links() { topology.streams.len() * placed.nodes.pow(2) } else { 0 };
            state.count_steps(100 + 6 * topology.executor_count() + 3 * ends + 10 * pairs + hops / 2);
            state.topologies[t].steady = Some(SteadyState::of(state.judge, t, &state.layout(t), |_| 1.0));
        }
    }
    state.topologies.iter().filter(|topology| topology.is_admitted).filter_map(|topology| topology.steady.as_ref())
}
