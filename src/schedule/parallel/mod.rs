//! Tasks that run side by side on resources of different speeds, for the earliest finish.

mod bound;
mod cpop;
mod draft;
mod heft;
mod judge;
mod pets;
mod pool;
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
        let proposal = match scheduler {
            Parallel::Heft | Parallel::Search(_) => heft::heft(self),
            Parallel::Cpop => cpop::cpop(self),
            Parallel::Pets => pets::pets(self),
        };
        cancel.check()?;
        Ok(judge::judge(self, &proposal, bound::lower_bound(self)))
    }
}
