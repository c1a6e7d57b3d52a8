//! Random changes to an order that keep it topological.
//!
//! A move takes some tasks out of the order and carries them forward or backward. Tasks that depend on a carried task
//! are carried too. To add no switch, each may be carried further, to the next run of its own platform.

use super::profile::{Profile, Window};
use crate::schedule::budget::Rng;
use crate::schedule::dag::{Direction, TaskId};
use crate::schedule::graph::{Graph, PlatformId};

// Small moves are cheap and succeed most often, so every length is drawn with `Rng::length` up to one of these.
const MAX_DISTANCE: usize = 256;
const MAX_GROUP_TASKS: usize = 64;
const MAX_GROUP_SPAN: usize = 4096;
const MAX_PICKED_UP: usize = 2048;

/// The share of moves that cross the position of the peak, since only those can lower it.
const SHARE_ACROSS_PEAK: f64 = 0.3;

/// Which tasks a move takes out of the order.
#[derive(Clone, Copy)]
enum Load {
    Task,
    Relatives,
    Stretch,
    Run,
}

/// Where the carried tasks are inserted, once they have gone far enough.
#[derive(Clone, Copy, PartialEq)]
enum Landing {
    AtOnce,
    /// Before the first task that depends on them.
    WhenNeeded,
    BetweenRuns,
    /// Each at the start of the next run of its platform.
    EarlyInOwnRun,
    /// Each in the next run of its platform, when one is needed or at its end.
    LateInOwnRun,
}

/// How often each kind of move is tried.
struct Mix {
    loads: &'static [(Load, f64)],
    landings: &'static [(Landing, f64)],
}

const FREE_SWITCHES: Mix = Mix {
    loads: &[(Load::Task, 0.35), (Load::Relatives, 0.5), (Load::Stretch, 0.15)],
    landings: &[(Landing::AtOnce, 0.7), (Landing::WhenNeeded, 0.3)],
};

const SCARCE_SWITCHES: Mix = Mix {
    loads: &[(Load::Task, 0.45), (Load::Relatives, 0.33), (Load::Stretch, 0.15), (Load::Run, 0.07)],
    landings: &[
        (Landing::LateInOwnRun, 0.45),
        (Landing::EarlyInOwnRun, 0.25),
        (Landing::BetweenRuns, 0.22),
        (Landing::AtOnce, 0.08),
    ],
};

/// Places are positions counted in the direction of the move.
#[derive(Clone, Copy)]
struct Route {
    direction: Direction,
    /// Nothing lands before this place, and lifted tasks beyond it stay where they are.
    target: usize,
    landing: Landing,
    /// The move is given up once it has picked up so many tasks.
    capacity: usize,
}

pub struct Mover<'a> {
    graph: &'a Graph,
    mix: Mix,
    lifted: Vec<TaskId>,
    is_lifted: Vec<bool>,
    carried: Vec<TaskId>,
    /// How many carried tasks each task must wait for.
    blockers: Vec<u32>,
    steps: usize,
}

impl<'a> Mover<'a> {
    pub fn new(graph: &'a Graph, minds_switches: bool) -> Self {
        let mix = if minds_switches { SCARCE_SWITCHES } else { FREE_SWITCHES };
        let (is_lifted, blockers) = (vec![false; graph.tasks.len()], vec![0; graph.tasks.len()]);
        Self { graph, mix, lifted: Vec::new(), is_lifted, carried: Vec::new(), blockers, steps: 0 }
    }

    /// Writes a move into `window`, which is left empty if nothing changes. Returns the steps that it took.
    pub fn propose(&mut self, profile: &Profile, window: &mut Window, rng: &mut Rng) -> usize {
        let (tasks, direction) = (profile.order.len(), rng.pick(&Direction::BOTH));
        let (place, target) = if rng.chance(SHARE_ACROSS_PEAK) {
            let peak_position = direction.mirror(profile.peak_position, tasks);
            (peak_position + 1 - rng.length(peak_position + 1), peak_position + rng.length(MAX_GROUP_TASKS))
        } else {
            let place = rng.below(tasks);
            (place, place + rng.length(tasks.min(MAX_DISTANCE)) - 1)
        };
        let anchor = direction.mirror(place, tasks);
        self.steps = 60;
        self.lift(profile.order[anchor]);
        match rng.weighted(self.mix.loads) {
            Load::Task => {}
            Load::Relatives => self.lift_relatives(profile, anchor, direction, rng),
            Load::Stretch => {
                profile.order[anchor..].iter().take(rng.length(MAX_GROUP_TASKS)).for_each(|&task| self.lift(task));
            }
            Load::Run => self.lift_run(profile, anchor, rng),
        }
        let (landing, capacity) =
            (rng.weighted(self.mix.landings), self.lifted.len() + 2 * rng.length(MAX_PICKED_UP / 2));
        self.carry(profile, Route { direction, target, landing, capacity }, window);
        self.lifted.drain(..).for_each(|task| self.is_lifted[task] = false);
        window.trim(&profile.order);
        self.steps
    }

    fn lift(&mut self, task: TaskId) {
        if !std::mem::replace(&mut self.is_lifted[task], true) {
            self.lifted.push(task);
            self.steps += 2;
        }
    }

    /// The run around the anchor, or the part of it on one side.
    fn lift_run(&mut self, profile: &Profile, anchor: usize, rng: &mut Rng) {
        let (graph, (before, after)) = (self.graph, profile.order.split_at(anchor));
        let belongs = |task| graph.platform(task).is_none() || graph.platform(task) == graph.platform(after[0]);
        let (lifts_before, lifts_after) = rng.pick(&[(true, true), (true, true), (true, false), (false, true)]);
        let before = before.iter().rev().take_while(|&&task| lifts_before && belongs(task));
        let after = after.iter().take_while(|&&task| lifts_after && belongs(task));
        before.take(MAX_GROUP_SPAN).chain(after.take(MAX_GROUP_SPAN)).for_each(|&task| self.lift(task));
    }

    /// Connected tasks nearby: mostly those that the move would leave behind, with an output live across the gap.
    fn lift_relatives(&mut self, profile: &Profile, anchor: usize, direction: Direction, rng: &mut Rng) {
        let (behind, ahead) = self.graph.dag.seen(direction);
        let (most, radius) =
            (1 + rng.length(MAX_GROUP_TASKS), 2 * rng.length(profile.order.len().min(MAX_GROUP_SPAN / 2)));
        let sides = [(behind, 0.8), (ahead, 0.5)];
        let sides = if rng.chance(0.3) { &sides[..] } else { &sides[..1] };
        let mut next = 0;
        while let Some(&member) = self.lifted.get(next).filter(|_| self.lifted.len() < most) {
            next += 1;
            for &(relatives, chance) in sides {
                let first = rng.below(relatives[member].len().saturating_sub(most) + 1);
                for &relative in relatives[member][first..].iter().take(most) {
                    self.steps += 3;
                    if profile.position[relative].abs_diff(anchor) <= radius && rng.chance(chance) {
                        self.lift(relative);
                    }
                }
            }
        }
    }

    fn carry(&mut self, profile: &Profile, route: Route, window: &mut Window) {
        let Route { direction, target, landing, mut capacity } = route;
        let mirror = |place| direction.mirror(place, profile.order.len());
        let (_, dependants) = self.graph.dag.seen(direction);
        let first = self.lifted.iter().map(|&task| mirror(profile.position[task])).min().unwrap_or(0);
        let out = &mut window.tasks;
        out.clear();
        let (mut run, mut has_landed_in_run) = (None, false);
        for place in first..profile.order.len() {
            let task = profile.order[mirror(place)];
            let platform = self.graph.platform(task).or(run);
            if place > target {
                let (run_ends, is_needed) = (platform != run, self.blockers[task] > 0);
                match landing {
                    Landing::AtOnce => break,
                    Landing::WhenNeeded if is_needed => break,
                    Landing::BetweenRuns if run_ends => break,
                    Landing::WhenNeeded | Landing::BetweenRuns => {}
                    Landing::EarlyInOwnRun | Landing::LateInOwnRun => {
                        if run_ends && !std::mem::take(&mut has_landed_in_run) {
                            self.set_down(|own| own.is_none() || own == run, direction, out);
                        }
                        if !has_landed_in_run && (is_needed || landing == Landing::EarlyInOwnRun) {
                            self.set_down(|own| own.is_none() || own == platform, direction, out);
                            has_landed_in_run = true;
                        }
                    }
                }
                if self.carried.is_empty() {
                    break;
                }
            }
            run = platform;
            if self.blockers[task] == 0 && !(self.is_lifted[task] && place <= target) {
                out.push(task);
                continue;
            }
            self.carried.push(task);
            dependants[task].iter().for_each(|&dependant| self.blockers[dependant] += 1);
            self.steps += 8 + 2 * dependants[task].len();
            capacity -= 1;
            if capacity == 0 {
                break;
            }
        }
        self.set_down(|_| true, direction, out);
        self.steps += out.len();
        window.start = mirror(first).min(mirror(first + out.len() - 1));
        if capacity == 0 { out.clear() } else { direction.turn(out) }
    }

    /// Inserts the carried tasks whose platform `fits`, except those that wait for another carried task.
    fn set_down(&mut self, fits: impl Fn(Option<PlatformId>) -> bool, direction: Direction, out: &mut Vec<TaskId>) {
        let (_, dependants) = self.graph.dag.seen(direction);
        self.steps += 3 + self.carried.len();
        self.carried.retain(|&task| {
            let lands = self.blockers[task] == 0 && fits(self.graph.platform(task));
            if lands {
                out.push(task);
                dependants[task].iter().for_each(|&dependant| self.blockers[dependant] -= 1);
            }
            !lands
        });
    }
}
