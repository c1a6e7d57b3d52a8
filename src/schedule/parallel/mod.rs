//! Tasks that run side by side on resources of different speeds, for the earliest finish.

mod anneal;
mod bound;
mod construct;
mod cost_matrix;
mod cpop;
mod heft;
mod judge;
mod partial_schedule;
mod pets;
mod search;
mod sharing;
mod timeline;

pub use cost_matrix::{CostMatrix, Infeasible, Resource};
pub use judge::Timetable;

use super::budget::Effort;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parallel {
    Heft,
    Cpop,
    Pets,
    /// Its schedule never ends later than those of the other three.
    Search(Effort),
}

impl CostMatrix<'_> {
    pub fn schedule(&self, scheduler: Parallel, cancel: &Cancel) -> Result<Timetable, Refusal> {
        // The schedulers plan as if each task ran alone. Only the judge knows that tasks share a cluster.
        let bound_alone = bound::lower_bound(self);
        let lower_bound =
            if self.has_shared_cluster() { bound_alone.max(sharing::min_makespan(self)) } else { bound_alone };
        let judged = |proposal| cancel.check().map(|()| judge::judge(self, &proposal, lower_bound));
        let effort = match scheduler {
            Parallel::Heft => return judged(heft::heft(self, cancel)?),
            Parallel::Cpop => return judged(cpop::cpop(self, cancel)?),
            Parallel::Pets => return judged(pets::pets(self, cancel)?),
            Parallel::Search(effort) => effort,
        };
        let mut best = judged(search::search(self, lower_bound, effort, cancel)?)?;
        // Under sharing, the search's best may no longer beat the schedules that it started from.
        for scheduler in [heft::heft, cpop::cpop, pets::pets] {
            if self.has_shared_cluster() && !best.optimal {
                let other = judged(scheduler(self, cancel)?)?;
                best = if other.seconds < best.seconds { other } else { best };
            }
        }
        Ok(best)
    }
}
