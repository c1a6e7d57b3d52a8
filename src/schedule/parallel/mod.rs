//! Tasks that run side by side on resources of different speeds, for the earliest finish.

mod anneal;
mod bound;
mod construct;
mod cpop;
mod draft;
mod heft;
mod judge;
mod pets;
mod pool;
mod search;
mod timeline;

pub use judge::Timetable;
pub use pool::{Pool, Resource, Unfit};

use super::budget::Effort;
use crate::cancel::Cancel;
use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parallel {
    Heft,
    Cpop,
    Pets,
    /// Never later than the other three.
    Search(Effort),
}

impl Pool<'_> {
    pub fn schedule(&self, scheduler: Parallel, cancel: &Cancel) -> Result<Timetable, Refusal> {
        let lower_bound = bound::lower_bound(self);
        let proposal = match scheduler {
            Parallel::Heft => heft::heft(self, cancel),
            Parallel::Cpop => cpop::cpop(self, cancel),
            Parallel::Pets => pets::pets(self, cancel),
            Parallel::Search(effort) => search::search(self, lower_bound, effort, cancel),
        }?;
        cancel.check()?;
        Ok(judge::judge(self, &proposal, lower_bound))
    }
}
